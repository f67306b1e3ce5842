/* A thread for the consumer's slow chores, which wait on servers: it publishes the sink's state, and looks
 * for topics that were recreated. The consumer thread calls. */
#pragma once

#include "sink/assignment.h"

struct watch;

struct watch *watch_start(const struct sink_config *config, rd_kafka_t *client);
/* Asks the thread to end, without waiting. */
void watch_wind_down(struct watch *watch);
void watch_free(struct watch *watch);

/* Call about once a second. Takes `state` to publish, acts on what the thread has found out about the
 * partitions, and gives it the next questions. */
void watch_exchange(struct watch *watch, struct assignment *assignment, struct buf state);

/* Why Redis cannot be reached, which an idle sink's lanes would not notice. */
const struct trouble *watch_trouble(const struct watch *watch);

/* A thread for the consumer's slow chores, which wait on servers: it publishes the sink's state, and looks
 * for topics that were recreated. The consumer thread calls. */
#pragma once

#include "sink/reader.h"

struct watch;

struct watch *watch_start(const struct sink_config *config, rd_kafka_t *client);
/* Asks the thread to end, without waiting. */
void watch_wind_down(struct watch *watch);
void watch_free(struct watch *watch);

/* Takes both. `state` is as presence.h describes. In `births`, a partition's offset is a time in milliseconds
 * that its record 0 is known to be no newer than. */
void watch_update(struct watch *watch, struct buf *state, rd_kafka_topic_partition_list_t *births);

/* Returns those of `births` whose record 0 has become newer, or NULL. The caller frees the list.
 * The client cannot see that itself where a topic is recreated and filled past its position between fetches.
 */
rd_kafka_topic_partition_list_t *watch_take_recreated(struct watch *watch);

/* Why Redis cannot be reached, which an idle sink's lanes would not notice. */
const struct trouble *watch_trouble(const struct watch *watch);

/* What a consumer shows of itself: gauges, health, progress, and the state that `status` reads.
 * The consumer thread calls. */
#pragma once

#include "sink/consumer.h"

/* Call about once a second. Returns the state as presence.h describes it, which the caller frees. */
struct buf health_publish(struct consumer *consumer);
void health_forget_partitions(void);

bool health_in_flight(const struct consumer *consumer);

/* In records, for a run that ends. */
void health_progress(const struct consumer *consumer, int64_t *done, int64_t *total);

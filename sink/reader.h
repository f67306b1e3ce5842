/* The Kafka client that reads records, set up for bounded memory. */
#pragma once

#include "sink/config.h"

typedef void rebalance_callback(rd_kafka_t *client, rd_kafka_resp_err_t event,
                                rd_kafka_topic_partition_list_t *partitions, void *link);

/* Joins no group until it subscribes. Unless it `follows`, it is quick to tell a partition's end.
 * `on_rebalance` may be NULL. Returns NULL with the cause in `error`. */
rd_kafka_t *reader_new(const struct sink_kafka_config *config, bool follows, struct kafka_link *link,
                       rebalance_callback *on_rebalance, struct buf *error);

/* Call after taking records from the client's queue, so that it fetches more at once. */
void reader_nudge(rd_kafka_t *client);

int64_t reader_session_timeout(rd_kafka_t *client);

/* Adds each partition of `topic` that has records from `since_ms` on, with the offset of the first. A missing
 * topic has none. It waits for the brokers for a while, and on false `error` says why. */
MUST_CHECK bool reader_select(rd_kafka_t *client, const char *topic, int64_t since_ms,
                              rd_kafka_topic_partition_list_t *selected, struct buf *error);

#define AUTO_PARTITIONS CLEANUP(partition_list_free) rd_kafka_topic_partition_list_t

static inline void partition_list_free(rd_kafka_topic_partition_list_t **list)
{
    if (*list)
        rd_kafka_topic_partition_list_destroy(*list);
}

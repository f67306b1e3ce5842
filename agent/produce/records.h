/* The one place where a block becomes Kafka records. */
#pragma once

#include "agent/producer.h"

/* Queues the block's records, each of which will be reported with `opaque`, and adds their number to
 * `queued`. Stops at the first that librdkafka does not take, and returns why. */
rd_kafka_resp_err_t records_produce(rd_kafka_t *client, const char *topic, enum record_format format,
                                    const struct block *block, void *opaque, size_t *queued);

/* The batch.size that suits the format. Both fit Kafka's default limit even uncompressed. A full block leaves
 * alone, which keeps several requests under way; its JSON records, three times as large, stay together. */
static inline size_t records_batch_bytes(enum record_format format)
{
    return format == FORMAT_JSON ? 1000000 : 500000;
}

#include "agent/produce/records.h"

#include "common/record.h"

rd_kafka_resp_err_t records_produce(rd_kafka_t *client, const char *topic, UNUSED enum record_format format,
                                    const struct block *block, void *opaque, size_t *queued)
{
    char key[RECORD_KEY_LEN + 1];
    uuid_unparse_lower(block->stream_id, key);
    rd_kafka_headers_t *headers = record_headers(block);
    rd_kafka_resp_err_t error =
        rd_kafka_producev(client, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_KEY(key, RECORD_KEY_LEN),
                          RD_KAFKA_V_VALUE((void *)block->text.data, block->text.len),
                          RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(opaque), RD_KAFKA_V_END);
    if (error)
        rd_kafka_headers_destroy(headers);
    else
        ++*queued;
    return error;
}

#include "agent/produce/records.h"

#include "common/record_json.h"

#define JSON_RECORDS_AT_ONCE 256

static rd_kafka_resp_err_t produce_block(rd_kafka_t *client, const char *topic, const char *key,
                                         const struct block *block, void *opaque, size_t *queued)
{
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

/* The values lie one after the other in `values`. librdkafka copies them. */
static rd_kafka_resp_err_t produce_together(rd_kafka_topic_t *topic, rd_kafka_message_t *records, int count,
                                            char *values, size_t *queued)
{
    for (int i = 0; i < count; values += records[i++].len)
        records[i].payload = values;
    *queued +=
        (size_t)rd_kafka_produce_batch(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, records, count);
    for (int i = 0; i < count; i++)
        if (records[i].err)
            return records[i].err;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t produce_json(rd_kafka_t *client, const char *topic_name, char *key,
                                        const struct block *block, void *opaque, size_t *queued)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, topic_name, NULL);
    if (!topic)
        return rd_kafka_last_error();
    CLEANUP(json_writer_free) struct json_writer writer = {0};
    AUTO_BUF values = {0};
    json_writer_begin(&writer, block);
    struct event_reader reader = block_events(block);
    rd_kafka_message_t records[JSON_RECORDS_AT_ONCE];
    rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
    while (!error && reader.text.len) {
        int count = 0;
        values.len = 0;
        for (struct event event; count < JSON_RECORDS_AT_ONCE && event_next(&reader, &event);) {
            size_t start = values.len;
            json_writer_add(&writer, &event, &values);
            records[count++] = (rd_kafka_message_t){
                .key = key, .key_len = RECORD_KEY_LEN, .len = values.len - start, ._private = opaque};
        }
        error = produce_together(topic, records, count, values.data, queued);
    }
    rd_kafka_topic_destroy(topic);
    return error;
}

rd_kafka_resp_err_t records_produce(rd_kafka_t *client, const char *topic, enum record_format format,
                                    const struct block *block, void *opaque, size_t *queued)
{
    char key[RECORD_KEY_LEN + 1];
    uuid_unparse_lower(block->stream_id, key);
    return format == FORMAT_JSON ? produce_json(client, topic, key, block, opaque, queued)
                                 : produce_block(client, topic, key, block, opaque, queued);
}

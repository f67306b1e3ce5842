/* The parts of a Kafka message, as spans that borrow from it. */
#pragma once

#include "common/record_json.h"

#include <librdkafka/rdkafka.h>

static inline struct span message_key(const rd_kafka_message_t *message)
{
    return message->key ? (struct span){message->key, message->key_len} : SPAN("");
}

static inline struct span message_value(const rd_kafka_message_t *message)
{
    return message->payload ? (struct span){message->payload, message->len} : SPAN("");
}

/* NULL if it has none. */
static inline rd_kafka_headers_t *message_headers(const rd_kafka_message_t *message)
{
    rd_kafka_headers_t *headers;
    return rd_kafka_message_headers(message, &headers) ? NULL : headers;
}

/* Empty if it is missing. */
static inline struct span message_header(const rd_kafka_message_t *message, const char *name)
{
    const rd_kafka_headers_t *headers = message_headers(message);
    const void *data;
    size_t len;
    return headers && !rd_kafka_header_get_last(headers, name, &data, &len) && data ? (struct span){data, len}
                                                                                    : SPAN("");
}

/* Reads either of our formats. `storage` must be empty, and last as long as the block. */
static inline enum record_kind message_decode(const rd_kafka_message_t *message, struct block *block,
                                              struct field fields[BLOCK_FIELDS_MAX],
                                              struct json_storage *storage)
{
    struct span key = message_key(message), value = message_value(message);
    enum record_kind kind = record_decode(key, value, message_headers(message), block, fields);
    return kind == RECORD_FOREIGN ? record_json_decode(key, value, block, fields, storage) : kind;
}

/* A block as a Kafka record: its writer and its reader. See docs/record-format.md. */
#pragma once

#include "common/block.h"

#include <librdkafka/rdkafka.h>

#define RECORD_VERSION 1
#define RECORD_VERSION_HEADER "logonce"
#define RECORD_KEY_LEN 36

/* The record's key is the stream id as text, and its value is block->text. The caller owns the headers. */
rd_kafka_headers_t *record_headers(const struct block *block);

MUST_CHECK bool record_key_parse(struct span key, uuid_t stream_id);

enum record_kind {
    RECORD_BLOCK,
    RECORD_FOREIGN, /* another producer's */
    RECORD_NEWER,   /* ours, in a format from a later release: hold it */
    RECORD_CORRUPT,
};

/* `headers` may be NULL. For RECORD_BLOCK, `block` borrows from the record and from `fields`. */
MUST_CHECK enum record_kind record_decode(struct span key, struct span value,
                                          const rd_kafka_headers_t *headers, struct block *block,
                                          struct field fields[BLOCK_FIELDS_MAX]);

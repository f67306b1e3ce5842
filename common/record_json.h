/* One event as a Kafka record of ECS JSON: its writer and its reader. See docs/other-consumers.md. */
#pragma once

#include "common/record.h"

#define RECORD_JSON_VERSION 1
#define RECORD_JSON_OPENING "{\"logonce\":{\"format\":"

/* Zeroed is ready for json_writer_begin(). */
struct json_writer {
    const struct block *block;
    uint64_t id_seed;
    struct buf head; /* what all of the block's records start with */
    struct buf read_time;
};

/* The writer borrows `block`. */
void json_writer_begin(struct json_writer *writer, const struct block *block);
/* Appends the value of the event's record. Its key is the stream id as text. */
void json_writer_add(const struct json_writer *writer, const struct event *event, struct buf *out);
void json_writer_free(struct json_writer *writer);

/* What a block that is read from JSON records borrows, beside the first record. Zeroed is empty. */
struct json_storage {
    struct buf strings;
    struct buf text;
    struct buf table;
    struct span key;
    struct span head;
    struct span read_time;
};

/* For RECORD_BLOCK, `block` holds the one event, and borrows from the record, `fields` and `storage`, which
 * must be empty. Any other JSON is RECORD_FOREIGN, even ours once another program has rewritten it. */
MUST_CHECK enum record_kind record_json_decode(struct span key, struct span value, struct block *block,
                                               struct field fields[BLOCK_FIELDS_MAX],
                                               struct json_storage *storage);
/* Adds the record's event to a decoded block, if the agent had it next in the same block. */
MUST_CHECK bool record_json_extend(struct span key, struct span value, struct block *block,
                                   struct json_storage *storage, struct buf *scratch);
void json_storage_free(struct json_storage *storage);

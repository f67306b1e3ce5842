/* A block: whole events from one stream, which travel as one Kafka record. See docs/record-format.md. */
#pragma once

#include "common/hash.h"

#include <uuid/uuid.h>

/* Offsets take six bytes of a document id. */
#define OFFSET_MAX (((uint64_t)1 << 48) - 1)
#define BLOCK_FIELDS_MAX 64
#define EVENT_ID_LEN 24

/* Stored in records: values never change. */
enum event_flag {
    EVENT_SPLIT = 1 << 0,   /* one piece of an event over the size limit */
    EVENT_PARTIAL = 1 << 1, /* its start or end is in another event, or never came */
    EVENT_STDOUT = 1 << 2,  /* the container runtime's stream */
    EVENT_STDERR = 1 << 3,
    EVENT_REDACTED = 1 << 4,
    EVENT_PATTERN_LIMIT = 1 << 5, /* a pattern gave up on it */
    EVENT_WITHHELD = 1 << 6,      /* a redaction gave up, so the text stayed on the host */
    EVENT_BAD_ENCODING = 1 << 7,  /* bytes invalid in the source's encoding are shown as \xNN */
    EVENT_NOT_CONTAINER = 1 << 8, /* a line of a container source in no runtime's format */
};

#define EVENT_STREAMS (EVENT_STDOUT | EVENT_STDERR)

/* What `log.flags` calls one flag; NULL past the last. */
const char *event_flag_name(uint32_t flag);

/* Events are ordered by `end`, and the ranges [covers_from, end) tile the stream: bytes that made no event
 * (blank and filtered lines, holes) are covered by the next one. Where a container's two streams interleave,
 * `offset` can lie before `covers_from`. */
struct event {
    struct span text;
    uint64_t offset;      /* its first byte in the stream */
    uint64_t end;         /* one past its last, line end included */
    uint64_t covers_from; /* the end of the event before it */
    int64_t time_ns;      /* the container runtime's stamp, or 0 */
    uint32_t flags;
};

struct field {
    struct span name;
    struct span value;
};

/* Borrows all that it points to. */
struct block {
    uuid_t stream_id;
    uint64_t start; /* the first event's covers_from */
    uint64_t end;   /* the last event's end */
    int64_t read_time_ns;
    struct span host;
    struct span path;
    struct span source;
    struct span parser; /* empty for none */
    const struct field *fields;
    size_t field_count;
    bool resent; /* an operator asked for it again, so no done mark may skip it */
    /* Without a table, `text` is the stream's own bytes up to `end`, and its lines are the events. */
    struct span text;
    struct span table;
};

/* Appends an event to a block's text and table. */
void block_add_event(struct buf *text, struct buf *table, const struct event *event);

/* Whether text, table and range agree. The event reader trusts a block that passed. */
bool block_is_sound(const struct block *block);

struct event_reader {
    struct span text;
    struct cursor table;
    bool has_table;
    uint64_t covered;
    uint64_t end;
};

struct event_reader block_events(const struct block *block);
bool event_next_from_table(struct event_reader *reader, struct event *event);

/* A line's event: no line end, and none of the NULs that a hole leaves before it. */
static inline struct span line_text(struct span line)
{
    if (line.len && line.data[line.len - 1] == '\n')
        line.len--;
    if (line.len && line.data[line.len - 1] == '\r')
        line.len--;
    while (line.len && line.data[0] == '\0')
        line = span_after(line, 1);
    return line;
}

static inline bool event_next(struct event_reader *reader, struct event *event)
{
    if (reader->has_table)
        return event_next_from_table(reader, event);
    while (reader->text.len) {
        const char *stop = reader->text.data + reader->text.len;
        const char *newline = memchr(reader->text.data, '\n', reader->text.len);
        struct span line = span_between(reader->text.data, newline ? newline + 1 : stop);
        struct span text = line_text(line);
        reader->text = span_after(reader->text, line.len);
        if (text.len) {
            *event = (struct event){.text = text,
                                    .offset = reader->end - (uint64_t)(stop - text.data),
                                    .end = reader->end - reader->text.len,
                                    .covers_from = reader->covered};
            reader->covered = event->end;
            return true;
        }
    }
    return false;
}

/* The seed that event_id() takes, worked out once for a block. */
static inline uint64_t event_id_seed(const struct block *block)
{
    return hash_bytes(block->host, 0);
}

/* Writes the event's document id, without a NUL. */
void event_id(const uuid_t stream_id, uint64_t seed, const struct event *event, char id[EVENT_ID_LEN]);

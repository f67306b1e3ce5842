#include "common/block.h"

#include <endian.h>

/* Below the event flags in a table entry: a time follows. */
#define ENTRY_HAS_TIME 1

const char *event_flag_name(uint32_t flag)
{
    static const char *const names[] = {"split",    "partial",      "stdout",
                                        "stderr",   "redacted",     "pattern_limit",
                                        "withheld", "bad_encoding", "not_container"};
    size_t bit = (size_t)__builtin_ctz(flag);
    return bit < LENGTH_OF(names) ? names[bit] : NULL;
}

void block_add_event(struct buf *text, struct buf *table, const struct event *event)
{
    buf_add(text, event->text);
    buf_add_char(text, '\n');
    buf_add_varint(table, event->text.len);
    buf_add_varint(table, event->end - event->covers_from);
    buf_add_varint(table, event->end - event->offset);
    buf_add_varint(table, (uint64_t)event->flags << 1 | (event->time_ns ? ENTRY_HAS_TIME : 0));
    if (event->time_ns)
        buf_add_varint(table, (uint64_t)event->time_ns);
}

struct event_reader block_events(const struct block *block)
{
    return (struct event_reader){.text = block->text,
                                 .table = {.rest = block->table},
                                 .has_table = block->table.len > 0,
                                 .covered = block->start,
                                 .end = block->end};
}

bool event_next_from_table(struct event_reader *reader, struct event *event)
{
    if (!reader->table.rest.len)
        return false;
    uint64_t text_len = cursor_varint(&reader->table);
    uint64_t covers = cursor_varint(&reader->table);
    uint64_t size = cursor_varint(&reader->table);
    uint64_t flags = cursor_varint(&reader->table);
    uint64_t time = flags & ENTRY_HAS_TIME ? cursor_varint(&reader->table) : 0;
    uint64_t end = reader->covered + covers;
    reader->table.failed |=
        text_len >= reader->text.len || covers > reader->end - reader->covered || size > end;
    if (reader->table.failed)
        return false;
    *event = (struct event){.text = {reader->text.data, text_len},
                            .offset = end - size,
                            .end = end,
                            .covers_from = reader->covered,
                            .time_ns = (int64_t)time,
                            .flags = (uint32_t)(flags >> 1)};
    reader->text = span_after(reader->text, text_len + 1);
    reader->covered = end;
    return true;
}

bool block_is_sound(const struct block *block)
{
    if (block->start > block->end || block->end > OFFSET_MAX)
        return false;
    if (!block->table.len)
        return block->text.len <= block->end - block->start;
    struct event_reader reader = block_events(block);
    for (struct event event; event_next_from_table(&reader, &event);)
        continue;
    return !reader.table.failed && !reader.text.len && reader.covered == block->end;
}

/* Writes the low 48 bits as eight characters. */
static inline void put_base64url(char *out, uint64_t bits)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++)
        out[i] = alphabet[bits >> (42 - 6 * i) & 63];
}

void event_id(const uuid_t stream_id, uint64_t seed, const struct event *event, char id[EVENT_ID_LEN])
{
    uint64_t prefix;
    memcpy(&prefix, stream_id, sizeof prefix);
    prefix = be64toh(prefix);
    put_base64url(id, prefix >> 16);
    put_base64url(id + 8, prefix << 32 | event->offset >> 16);
    put_base64url(id + 16, event->offset << 32 | (uint32_t)hash_bytes(event->text, seed));
}

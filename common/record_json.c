/* The members have a fixed order, so the reader follows the writer step by step. */
#include "common/record_json.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/json.h"
#include "common/scan.h"
#include "common/timestamp.h"

/* To any JSON reader this is the \x that shows a byte outside UTF-8. Ours can tell it from a \x in the text.
 */
#define INVALID_BYTE "\\u005cx"
#define FLAGS_OPENING ",\"flags\":["

static void add_with_invalid_bytes(struct buf *out, struct span text)
{
    while (text.len) {
        size_t valid = 0;
        for (size_t len; (len = utf8_char_len(span_after(text, valid)));)
            valid += len;
        escape_json(out, (struct span){text.data, valid});
        if (valid < text.len) {
            buf_add(out, SPAN(INVALID_BYTE));
            put_hex_byte(buf_reserve(out, 2), (unsigned char)text.data[valid++]);
            out->len += 2;
        }
        text = span_after(text, valid);
    }
}

static void add_string(struct buf *out, struct span before, struct span text)
{
    buf_add(out, before);
    buf_add_char(out, '"');
    size_t start = out->len;
    if (!escape_json(out, text)) {
        out->len = start;
        add_with_invalid_bytes(out, text);
    }
    buf_add_char(out, '"');
}

void json_writer_begin(struct json_writer *writer, const struct block *block)
{
    struct buf *head = &writer->head;
    char id[RECORD_KEY_LEN + 1];
    uuid_unparse_lower(block->stream_id, id);
    writer->block = block;
    writer->id_seed = event_id_seed(block);
    writer->read_time.len = head->len = 0;
    buf_add_timestamp(&writer->read_time, block->read_time_ns / NS_PER_MS * NS_PER_MS);
    buf_add(head, SPAN(RECORD_JSON_OPENING));
    buf_add_decimal(head, RECORD_JSON_VERSION);
    add_string(head, SPAN(",\"source\":"), block->source);
    if (block->parser.len)
        add_string(head, SPAN(",\"parser\":"), block->parser);
    buf_add(head, block->resent ? SPAN(",\"resent\":true") : SPAN(""));
    for (size_t i = 0; i < block->field_count; i++) {
        add_string(head, i ? SPAN(",") : SPAN("},\"labels\":{"), block->fields[i].name);
        add_string(head, SPAN(":"), block->fields[i].value);
    }
    add_string(head, SPAN("},\"host\":{\"name\":"), block->host);
    add_string(head, SPAN("},\"log\":{\"file\":{\"path\":"), block->path);
    add_string(head, SPAN(",\"id\":"), span_of(id));
    buf_add(head, SPAN("},\"offset\":"));
}

static void add_place(struct buf *out, const struct event *event)
{
    buf_add_decimal(out, event->offset);
    buf_add(out, SPAN(",\"span\":"));
    buf_add_decimal(out, event->end - event->offset);
    if (event->offset != event->covers_from) {
        buf_add(out, event->offset > event->covers_from ? SPAN(",\"gap\":") : SPAN(",\"gap\":-"));
        buf_add_decimal(out, MAX(event->offset, event->covers_from) - MIN(event->offset, event->covers_from));
    }
}

static void add_flags(struct buf *out, uint32_t flags, bool valid_text)
{
    size_t start = out->len;
    for (uint32_t left = flags & ~(uint32_t)EVENT_STREAMS; left; left &= left - 1)
        add_string(out, out->len == start ? SPAN(FLAGS_OPENING) : SPAN(","),
                   span_of(event_flag_name(left & -left)));
    if (!valid_text)
        add_string(out, out->len == start ? SPAN(FLAGS_OPENING) : SPAN(","), SPAN("invalid_utf8"));
    buf_add(out, out->len == start ? SPAN("}") : SPAN("]}"));
    if (flags & EVENT_STREAMS)
        buf_add(out, flags & EVENT_STDERR ? SPAN(",\"stream\":\"stderr\"") : SPAN(",\"stream\":\"stdout\""));
}

void json_writer_add(const struct json_writer *writer, const struct event *event, struct buf *out)
{
    buf_add(out, buf_span(&writer->head));
    add_place(out, event);
    add_flags(out, event->flags, utf8_valid(event->text));
    buf_add(out, SPAN(",\"@timestamp\":\""));
    if (event->time_ns)
        buf_add_timestamp(out, event->time_ns);
    else
        buf_add(out, buf_span(&writer->read_time));
    buf_add(out, SPAN("\",\"event\":{\"created\":\""));
    buf_add(out, buf_span(&writer->read_time));
    buf_add(out, SPAN("\",\"id\":\""));
    event_id(writer->block->stream_id, writer->id_seed, event, buf_reserve(out, EVENT_ID_LEN));
    out->len += EVENT_ID_LEN;
    add_string(out, SPAN("\"},\"message\":"), event->text);
    buf_add_char(out, '}');
}

void json_writer_free(struct json_writer *writer)
{
    buf_free(&writer->head);
    buf_free(&writer->read_time);
}

/* Like a cursor it notes a failure and carries on. `storage` has room for all, so nothing in it moves. */
struct reader {
    struct span rest;
    struct buf *storage;
    bool failed;
};

static inline bool skip(struct reader *reader, struct span literal)
{
    bool there = span_starts_with(reader->rest, literal);
    if (there)
        reader->rest = span_after(reader->rest, literal.len);
    return there;
}

static inline void expect(struct reader *reader, struct span literal)
{
    reader->failed |= !skip(reader, literal);
}

static uint64_t read_number(struct reader *reader)
{
    struct span digits = {reader->rest.data, 0};
    while (digits.len < reader->rest.len && (unsigned)(digits.data[digits.len] - '0') <= 9)
        digits.len++;
    uint64_t number = 0;
    reader->failed |= !span_to_u64(digits, &number) || number > OFFSET_MAX;
    reader->rest = span_after(reader->rest, digits.len);
    return reader->failed ? 0 : number;
}

static void add_unescaped(struct buf *out, struct span inside)
{
    json_unescape(out, &(struct json_value){{inside.data - 1, inside.len + 2}, JSON_STRING, true});
}

static bool read_invalid_byte(struct span escape, char *byte)
{
    return escape.len >= strlen(INVALID_BYTE) + 2 && span_starts_with(escape, SPAN(INVALID_BYTE)) &&
           read_hex_byte(escape.data + strlen(INVALID_BYTE), byte);
}

static struct span unescape(struct buf *out, struct span inside)
{
    size_t start = out->len;
    const char *stop = inside.data + inside.len;
    char byte;
    for (const char *at = inside.data; (at = memchr(at, '\\', (size_t)(stop - at)));) {
        if (!read_invalid_byte(span_between(at, stop), &byte)) {
            at += 2;
            continue;
        }
        add_unescaped(out, span_between(inside.data, at));
        buf_add_char(out, byte);
        inside.data = at += strlen(INVALID_BYTE) + 2;
    }
    add_unescaped(out, span_between(inside.data, stop));
    return span_after(buf_span(out), start);
}

static struct span read_string(struct reader *reader, struct span before)
{
    expect(reader, before);
    struct json_value string;
    reader->failed = reader->failed || !json_take_string(&reader->rest, &string);
    if (reader->failed)
        return SPAN("");
    return string.escaped ? unescape(reader->storage, json_inside(&string)) : json_inside(&string);
}

static void read_head(struct reader *reader, struct block *block, struct field *fields)
{
    block->source = read_string(reader, SPAN(",\"source\":"));
    block->parser = skip(reader, SPAN(",\"parser\":")) ? read_string(reader, SPAN("")) : SPAN("");
    block->resent = skip(reader, SPAN(",\"resent\":true"));
    block->fields = fields;
    for (bool more = skip(reader, SPAN("},\"labels\":{")); more && block->field_count < BLOCK_FIELDS_MAX;
         more = skip(reader, SPAN(","))) {
        fields[block->field_count].name = read_string(reader, SPAN(""));
        fields[block->field_count++].value = read_string(reader, SPAN(":"));
    }
    block->host = read_string(reader, SPAN("},\"host\":{\"name\":"));
    block->path = read_string(reader, SPAN("},\"log\":{\"file\":{\"path\":"));
}

static void read_place(struct reader *reader, struct event *event)
{
    expect(reader, SPAN("},\"offset\":"));
    event->offset = event->covers_from = read_number(reader);
    expect(reader, SPAN(",\"span\":"));
    event->end = event->offset + read_number(reader);
    if (skip(reader, SPAN(",\"gap\":")))
        event->covers_from += skip(reader, SPAN("-")) ? read_number(reader) : -read_number(reader);
}

/* Other names are passed over: those of a later release, and invalid_utf8, which the text shows. */
static uint32_t read_flags(struct reader *reader)
{
    uint32_t flags = 0;
    if (skip(reader, SPAN(FLAGS_OPENING))) {
        do {
            struct span name = read_string(reader, SPAN(""));
            for (uint32_t flag = 1; event_flag_name(flag); flag <<= 1)
                flags |= span_equal(name, span_of(event_flag_name(flag))) ? flag : 0;
        } while (skip(reader, SPAN(",")));
        expect(reader, SPAN("]"));
    }
    expect(reader, SPAN("}"));
    flags |= skip(reader, SPAN(",\"stream\":\"stdout\"")) ? EVENT_STDOUT : 0;
    return flags | (skip(reader, SPAN(",\"stream\":\"stderr\"")) ? EVENT_STDERR : 0);
}

/* Reads all that follows the head. Returns the read time, as text. */
static struct span read_event(struct reader *reader, struct event *event)
{
    *event = (struct event){0};
    read_place(reader, event);
    event->flags = read_flags(reader);
    struct span time = read_string(reader, SPAN(",\"@timestamp\":"));
    struct span read_time = read_string(reader, SPAN(",\"event\":{\"created\":"));
    reader->failed |= !span_equal(time, read_time) && !timestamp_parse(time, &event->time_ns);
    read_string(reader, SPAN(",\"id\":"));
    event->text = read_string(reader, SPAN("},\"message\":"));
    reader->failed |= !span_equal(reader->rest, SPAN("}"));
    return read_time;
}

static void store_event(struct block *block, const struct event *event, struct json_storage *storage)
{
    block_add_event(&storage->text, &storage->table, event);
    block->text = buf_span(&storage->text);
    block->table = buf_span(&storage->table);
    block->end = event->end;
}

enum record_kind record_json_decode(struct span key, struct span value, struct block *block,
                                    struct field fields[BLOCK_FIELDS_MAX], struct json_storage *storage)
{
    struct reader reader = {.rest = value, .storage = &storage->strings};
    if (!skip(&reader, SPAN(RECORD_JSON_OPENING)))
        return RECORD_FOREIGN;
    struct block found = {0};
    if (!record_key_parse(key, found.stream_id))
        return RECORD_FOREIGN;
    uint64_t version = read_number(&reader);
    if (version != RECORD_JSON_VERSION)
        return version > RECORD_JSON_VERSION ? RECORD_NEWER : RECORD_FOREIGN;
    buf_reserve(reader.storage, value.len);
    read_head(&reader, &found, fields);
    bool same_stream = span_equal(read_string(&reader, SPAN(",\"id\":")), key);
    storage->key = key;
    storage->head = span_between(value.data, reader.rest.data);
    struct event event;
    storage->read_time = read_event(&reader, &event);
    if (reader.failed || !same_stream || !timestamp_parse(storage->read_time, &found.read_time_ns))
        return RECORD_FOREIGN;
    found.start = event.covers_from;
    store_event(&found, &event, storage);
    if (!block_is_sound(&found))
        return RECORD_CORRUPT;
    *block = found;
    return RECORD_BLOCK;
}

bool record_json_extend(struct span key, struct span value, struct block *block, struct json_storage *storage,
                        struct buf *scratch)
{
    struct reader reader = {.rest = value, .storage = scratch};
    if (!span_equal(key, storage->key) || !skip(&reader, storage->head))
        return false;
    scratch->len = 0;
    buf_reserve(scratch, value.len);
    struct event event;
    bool same_block = span_equal(read_event(&reader, &event), storage->read_time);
    if (reader.failed || !same_block || event.covers_from != block->end || event.end <= block->end ||
        event.end > OFFSET_MAX)
        return false;
    store_event(block, &event, storage);
    return true;
}

void json_storage_free(struct json_storage *storage)
{
    buf_free(&storage->strings);
    buf_free(&storage->text);
    buf_free(&storage->table);
}

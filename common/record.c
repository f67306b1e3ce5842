#include "common/record.h"

#include "common/clock.h"
#include "common/scan.h"

#define FIELD_PREFIX SPAN("field.")

static void add_header(rd_kafka_headers_t *headers, struct span name, struct span value)
{
    if (value.len || span_starts_with(name, FIELD_PREFIX))
        rd_kafka_header_add(headers, name.data, (ssize_t)name.len, value.data, (ssize_t)value.len);
}

static void add_number(rd_kafka_headers_t *headers, struct span name, uint64_t value, struct buf *scratch)
{
    scratch->len = 0;
    buf_add_decimal(scratch, value);
    add_header(headers, name, buf_span(scratch));
}

rd_kafka_headers_t *record_headers(const struct block *block)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(10 + block->field_count);
    AUTO_BUF scratch = {0};
    add_number(headers, SPAN(RECORD_VERSION_HEADER), RECORD_VERSION, &scratch);
    add_number(headers, SPAN("start"), block->start, &scratch);
    add_number(headers, SPAN("end"), block->end, &scratch);
    add_number(headers, SPAN("time"), (uint64_t)(block->read_time_ns / NS_PER_MS), &scratch);
    add_header(headers, SPAN("host"), block->host);
    add_header(headers, SPAN("path"), block->path);
    add_header(headers, SPAN("source"), block->source);
    add_header(headers, SPAN("parser"), block->parser);
    add_header(headers, SPAN("events"), block->table);
    add_header(headers, SPAN("resent"), block->resent ? SPAN("1") : SPAN(""));
    for (size_t i = 0; i < block->field_count; i++) {
        scratch.len = 0;
        buf_add(&scratch, FIELD_PREFIX);
        buf_add(&scratch, block->fields[i].name);
        add_header(headers, buf_span(&scratch), block->fields[i].value);
    }
    return headers;
}

/* libuuid's parser would cost more than all the rest of a short record. */
bool record_key_parse(struct span key, uuid_t stream_id)
{
    static const uint8_t pairs[sizeof(uuid_t)] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
    if (key.len != RECORD_KEY_LEN)
        return false;
    bool is_sound = key.data[8] == '-' && key.data[13] == '-' && key.data[18] == '-' && key.data[23] == '-';
    for (size_t i = 0; i < sizeof pairs; i++)
        is_sound &= read_hex_byte(key.data + pairs[i], (char *)stream_id + i);
    return is_sound;
}

/* The headers that need converting, as they were found. */
struct raw_numbers {
    struct span version;
    struct span start;
    struct span end;
    struct span time;
    struct span resent;
};

/* Returns false if there are too many fields. Unknown headers are ignored, so a version may gain some. */
static bool sort_headers(const rd_kafka_headers_t *headers, struct block *block, struct field *fields,
                         struct raw_numbers *raw)
{
    const struct {
        struct span name;
        struct span *place;
    } known[] = {
        {SPAN(RECORD_VERSION_HEADER), &raw->version},
        {SPAN("start"), &raw->start},
        {SPAN("end"), &raw->end},
        {SPAN("time"), &raw->time},
        {SPAN("host"), &block->host},
        {SPAN("path"), &block->path},
        {SPAN("source"), &block->source},
        {SPAN("parser"), &block->parser},
        {SPAN("events"), &block->table},
        {SPAN("resent"), &raw->resent},
    };
    bool fits = true;
    const char *name_text;
    const void *data;
    size_t len;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name_text, &data, &len); i++) {
        struct span name = span_of(name_text);
        struct span value = data ? (struct span){data, len} : SPAN("");
        if (span_starts_with(name, FIELD_PREFIX)) {
            fits &= block->field_count < BLOCK_FIELDS_MAX;
            if (fits)
                fields[block->field_count++] = (struct field){span_after(name, FIELD_PREFIX.len), value};
        }
        for (size_t k = 0; k < LENGTH_OF(known); k++)
            if (span_equal(name, known[k].name))
                *known[k].place = value;
    }
    return fits;
}

enum record_kind record_decode(struct span key, struct span value, const rd_kafka_headers_t *headers,
                               struct block *block, struct field fields[BLOCK_FIELDS_MAX])
{
    if (!headers)
        return RECORD_FOREIGN;
    struct block found = {.text = value,
                          .fields = fields,
                          .host = SPAN(""),
                          .path = SPAN(""),
                          .source = SPAN(""),
                          .parser = SPAN(""),
                          .table = SPAN("")};
    struct raw_numbers raw = {0};
    bool fits = sort_headers(headers, &found, fields, &raw);
    if (!raw.version.data)
        return RECORD_FOREIGN;
    uint64_t version;
    if (!span_to_u64(raw.version, &version) || version == 0)
        return RECORD_CORRUPT;
    if (version > RECORD_VERSION)
        return RECORD_NEWER;
    uint64_t time;
    if (!fits || !record_key_parse(key, found.stream_id) || !span_to_u64(raw.start, &found.start) ||
        !span_to_u64(raw.end, &found.end) || !span_to_u64(raw.time, &time) || time > INT64_MAX / NS_PER_MS ||
        !block_is_sound(&found))
        return RECORD_CORRUPT;
    found.read_time_ns = (int64_t)time * NS_PER_MS;
    found.resent = raw.resent.len > 0;
    *block = found;
    return RECORD_BLOCK;
}

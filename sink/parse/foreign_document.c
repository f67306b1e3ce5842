/* Documents and event ids for other producers' records. */
#include "sink/parse/builder.h"
#include "sink/parse/words.h"

static bool is_from_beat(struct span value)
{
    struct json_value found;
    if (!scan_contains(value, SPAN("beat\"")))
        return false;
    return json_find(value, SPAN("@metadata.beat"), &found) ||
           (json_find(value, SPAN("agent.type"), &found) && span_ends_with(found.raw, SPAN("beat\"")));
}

static void add_member(struct buf *out, char before, const struct json_value *key,
                       const struct json_value *value)
{
    buf_add_char(out, before);
    buf_add(out, key->raw);
    buf_add_char(out, ':');
    buf_add(out, value->raw);
}

/* Keys that the index keeps for itself, or that would stand twice. */
static bool is_reserved(struct span key)
{
    return span_starts_with(key, SPAN("_")) || span_equal(key, SPAN("kafka")) ||
           span_equal(key, SPAN("data_unindexed"));
}

/* A Beat has shaped its event for the index already, so its fields keep their places. */
static bool add_beat(struct builder *builder, const struct foreign_record *record, struct buf *out)
{
    struct parsed *parsed = &builder->parsed;
    struct span object = record->value;
    struct json_value key, value;
    int64_t time_ns;
    size_t start = out->len;
    json_make_forwardable(&object, &parsed->scratch);
    bool has_time = json_find(object, SPAN("@timestamp"), &value) && value.type == JSON_STRING &&
                    timestamp_parse(json_inside(&value), &time_ns);
    document_open(out, has_time ? time_ns : record->time_ns);
    struct json_reader reader = json_members(object);
    while (json_next_member(&reader, &key, &value)) {
        struct span name = json_inside(&key);
        if (is_reserved(name))
            add_member(&parsed->unindexed, parsed->unindexed.len ? ',' : '{', &key, &value);
        else if (!span_equal(name, SPAN("@timestamp")) && !span_equal(name, SPAN("@metadata")))
            add_member(out, ',', &key, &value);
    }
    parsed_set(parsed, FIELD_DATA_UNINDEXED, close_value(&parsed->unindexed, '}'));
    shape_write(builder->shape, parsed, out);
    buf_add_char(out, '}');
    if (reader.failed)
        out->len = start;
    return !reader.failed;
}

static void start_record(struct builder *builder, const struct foreign_record *record)
{
    bool is_json = !record->parser.len && !json_members(without_bom(record->value)).failed;
    builder_choose(builder, is_json ? SPAN("json") : record->parser, NULL, 0, record->time_ns);
    parsed_set(&builder->parsed, FIELD_TOPIC, text_value(record->topic));
    builder_set_number(builder, FIELD_PARTITION, 0, (uint32_t)record->partition);
    builder_set_number(builder, FIELD_KAFKA_OFFSET, 1, (uint64_t)record->offset);
}

static struct span record_text(const struct foreign_record *record)
{
    return record->value.len ? line_text(record->value) : SPAN("");
}

void document_add_foreign(struct builder *builder, const struct foreign_record *record, struct buf *out)
{
    struct span text = record_text(record);
    start_record(builder, record);
    if (!is_from_beat(without_bom(text)) || !add_beat(builder, record, out))
        builder_write(builder, record->time_ns, builder_parse(builder, text, 0), out);
}

void document_add_foreign_refused(struct builder *builder, const struct foreign_record *record,
                                  struct span reason, struct buf *out)
{
    start_record(builder, record);
    builder_write(builder, record->time_ns, builder_parse_refused(builder, record_text(record), 0, reason),
                  out);
}

/* Writers differ in what they escape, so a string stands for its text. Lengths keep the parts apart. */
static bool add_id_part(struct span object, struct span field, struct buf *id)
{
    struct json_value value;
    if (!json_find(object, field, &value))
        return false;
    size_t start = id->len;
    if (value.type == JSON_STRING)
        json_unescape(id, &value);
    else if (value.type == JSON_NUMBER)
        buf_add(id, value.raw);
    uint32_t len = htole32((uint32_t)(id->len - start));
    buf_add(id, MAP_KEY(len));
    return len > 0;
}

bool document_foreign_id(struct span value, const struct conf_list *fields, struct buf *id)
{
    size_t start = id->len;
    VEC_FOREACH (field, fields) {
        if (!add_id_part(without_bom(value), span_of(*field), id)) {
            id->len = start;
            return false;
        }
    }
    return fields->count > 0;
}

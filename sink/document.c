#include "common/escape.h"
#include "common/log.h"
#include "sink/parse/builder.h"
#include "sink/parse/words.h"

#include <inttypes.h>
#include <stdio.h>

#define SHAPES_MAX 256
#define REASON_MAX 1024

static const struct {
    uint32_t flag;
    const char *name;
} flag_names[] = {
    {DOCUMENT_INVALID_UTF8, "invalid_utf8"},
    {DOCUMENT_UNPARSED, "unparsed"},
    {DOCUMENT_UNKNOWN_PARSER, "unknown_parser"},
    {DOCUMENT_BAD_TIME, "bad_time"},
    {DOCUMENT_REFUSED, "refused"},
};

struct builder *builder_new(const parser_list *parsers)
{
    struct builder *builder = xcalloc(1, sizeof *builder);
    builder->parsers = parsers;
    builder->parsed.matcher = matcher_new();
    return builder;
}

void builder_free(struct builder *builder)
{
    if (!builder)
        return;
    map_clear(&builder->shapes, shape_free);
    parsed_free(&builder->parsed);
    buf_free(&builder->shape_key);
    buf_free(&builder->constants);
    buf_free(&builder->head);
    buf_free(&builder->flag_names);
    free(builder);
}

uint64_t builder_take_unparsed(struct builder *builder)
{
    uint64_t count = builder->unparsed;
    builder->unparsed = 0;
    return count;
}

static const struct map_entry *add_shape(struct builder *builder, struct span name,
                                         const struct field *statics, size_t static_count)
{
    const struct parser *parser = name.len ? parser_find(builder->parsers, name) : NULL;
    if (!parser && name.len)
        log_warn("no parser is named '%.*s', so its lines are indexed as text; add it under parsers",
                 SPAN_ARG(name));
    if (builder->shapes.count >= SHAPES_MAX)
        map_clear(&builder->shapes, shape_free);
    return map_put(&builder->shapes, buf_span(&builder->shape_key),
                   shape_new(builder->parsers, parser, statics, static_count));
}

void builder_choose(struct builder *builder, struct span parser, const struct field *statics,
                    size_t static_count, int64_t read_time_ns)
{
    struct buf *key = &builder->shape_key;
    key->len = 0;
    buf_add_sized(key, parser);
    for (size_t i = 0; i < static_count; i++)
        buf_add_sized(key, statics[i].name);
    if (!builder->chosen || !span_equal(buf_span(key), map_entry_key(builder->chosen))) {
        const struct map_entry *known = map_find(&builder->shapes, buf_span(key));
        builder->chosen = known ? known : add_shape(builder, parser, statics, static_count);
    }
    builder->shape = builder->chosen->value;
    builder->block_flags = parser.len && !builder->shape->parser ? DOCUMENT_UNKNOWN_PARSER : 0;
    struct parsed *parsed = &builder->parsed;
    parsed->parser = builder->shape->parser;
    parsed->overridden = builder->shape->overridden;
    parsed->read_time_ns = read_time_ns;
    parsed_clear(parsed);
    memset(parsed->present, 0, sizeof parsed->present);
}

/* The caller has reserved the room, so earlier constants stay where they are. */
static void set_constant(struct builder *builder, unsigned field, struct span text)
{
    struct buf *constants = &builder->constants;
    size_t start = constants->len;
    buf_add_char(constants, '"');
    if (!escape_json(constants, text))
        builder->block_flags |= DOCUMENT_INVALID_UTF8;
    buf_add_char(constants, '"');
    parsed_set(&builder->parsed, field, json_value(span_after(buf_span(constants), start)));
}

static void set_constants(struct builder *builder, const struct block *block)
{
    char id[UUID_STR_LEN];
    uuid_unparse_lower(block->stream_id, id);
    size_t len = block->host.len + block->path.len + sizeof id;
    for (size_t i = 0; i < block->field_count; i++)
        len += block->fields[i].value.len + 1;
    builder->constants.len = 0;
    buf_reserve(&builder->constants, ESCAPE_JSON_ROOM(len));
    set_constant(builder, FIELD_HOST, block->host);
    set_constant(builder, FIELD_PATH, block->path);
    set_constant(builder, FIELD_FILE_ID, (struct span){id, sizeof id - 1});
    for (unsigned i = 0; i < block->field_count; i++)
        set_constant(builder, FIELD_FIRST_STATIC + i, block->fields[i].value);
}

void document_open(struct buf *out, int64_t time_ns)
{
    buf_add(out, SPAN("{\"@timestamp\":\""));
    buf_add_timestamp(out, time_ns);
    buf_add_char(out, '"');
}

static void write_head(struct builder *builder)
{
    struct buf *head = &builder->head;
    document_open(head, builder->block.read_time_ns);
    builder->head_stamp_len = head->len;
    parsed_set(&builder->parsed, FIELD_OFFSET, json_value(SPAN("0")));
    shape_write(builder->shape, &builder->parsed, head);
    head->len -= strlen("0}");
}

void builder_start_block(struct builder *builder, const struct block *block)
{
    builder->block = *block;
    builder_choose(builder, block->parser, block->fields, block->field_count, block->read_time_ns);
    set_constants(builder, block);
    builder->head.len = 0;
    if (!builder->parsed.parser && !builder->block_flags)
        write_head(builder);
}

#define PUT(to, literal) ((char *)mempcpy(to, literal, sizeof(literal) - 1))

/* Most events take this path. Returns false, with nothing appended, for text that is not UTF-8. */
static inline bool add_plain(const struct builder *builder, const struct event *event, struct buf *out)
{
    size_t start = out->len;
    struct span head = buf_span(&builder->head);
    if (event->time_ns) {
        document_open(out, event->time_ns);
        head = span_after(head, builder->head_stamp_len);
    }
    char *to = mempcpy(buf_reserve(out, head.len + 3 * DECIMAL_MAX + 64), head.data, head.len);
    to = put_decimal(to, event->offset);
    to = put_decimal(PUT(to, ",\"span\":"), event->end - event->offset);
    if (event->offset != event->covers_from)
        to = put_decimal(PUT(to, ",\"gap\":"), event->offset - event->covers_from);
    *to++ = '}';
    if (event->flags)
        to = event->flags & EVENT_STDERR ? PUT(to, ",\"stream\":\"stderr\"")
                                         : PUT(to, ",\"stream\":\"stdout\"");
    out->len = (size_t)(PUT(to, ",\"message\":\"") - out->data);
    if (!escape_json(out, event->text)) {
        out->len = start;
        return false;
    }
    buf_add(out, SPAN("\"}"));
    return true;
}

void builder_set_number(struct builder *builder, enum field_id field, size_t place, uint64_t number)
{
    char *digits = builder->digits[place];
    parsed_set(&builder->parsed, field, json_value(span_between(digits, put_decimal(digits, number))));
}

static void set_place(struct builder *builder, const struct event *event)
{
    struct parsed *parsed = &builder->parsed;
    builder_set_number(builder, FIELD_OFFSET, 0, event->offset);
    builder_set_number(builder, FIELD_SPAN, 1, event->end - event->offset);
    parsed_unset(parsed, FIELD_GAP);
    parsed_unset(parsed, FIELD_STREAM);
    if (event->offset != event->covers_from) {
        char *gap = builder->digits[2];
        int len = snprintf(gap, DECIMAL_MAX, "%" PRId64, (int64_t)(event->offset - event->covers_from));
        parsed_set(parsed, FIELD_GAP, json_value((struct span){gap, (size_t)MIN(len, DECIMAL_MAX - 1)}));
    }
    if (event->flags & EVENT_STREAMS)
        parsed_set(parsed, FIELD_STREAM,
                   json_value(event->flags & EVENT_STDERR ? SPAN("\"stderr\"") : SPAN("\"stdout\"")));
}

/* A piece of a longer event might parse, and would then pass for a whole one. */
static uint32_t run_parser(struct parsed *parsed, struct span text, uint32_t event_flags)
{
    parsed_clear(parsed);
    if (!parsed->parser)
        return 0;
    if (!(event_flags & (EVENT_SPLIT | EVENT_WITHHELD)) && parsed->parser->parse(parsed, text))
        return parsed->flags;
    uint32_t flags = DOCUMENT_UNPARSED | (parsed->flags & EVENT_PATTERN_LIMIT);
    parsed_clear(parsed);
    return flags;
}

uint32_t builder_parse(struct builder *builder, struct span text, uint32_t event_flags)
{
    struct parsed *parsed = &builder->parsed;
    uint32_t flags = event_flags | builder->block_flags | run_parser(parsed, text, event_flags);
    parsed_unset(parsed, FIELD_ORIGINAL);
    if (!parsed_has(parsed, FIELD_MESSAGE))
        parsed_set(parsed, FIELD_MESSAGE, text_value(text));
    else if (parsed->parser && parsed->parser->keep_original)
        parsed_set(parsed, FIELD_ORIGINAL, text_value(text));
    return flags | (utf8_valid(text) ? 0 : DOCUMENT_INVALID_UTF8);
}

uint32_t builder_parse_refused(struct builder *builder, struct span text, uint32_t event_flags,
                               struct span reason)
{
    struct parsed *parsed = &builder->parsed;
    uint32_t flags = builder_parse(builder, text, event_flags) | DOCUMENT_REFUSED;
    bool has_time = parsed->has_time;
    parsed_clear(parsed);
    parsed->has_time = has_time;
    parsed_unset(parsed, FIELD_ORIGINAL);
    parsed_set(parsed, FIELD_MESSAGE, text_value(text));
    parsed_set(parsed, FIELD_REFUSAL, text_value((struct span){reason.data, MIN(reason.len, REASON_MAX)}));
    return flags;
}

static const char *flag_name(uint32_t flag)
{
    for (size_t i = 0; i < LENGTH_OF(flag_names); i++)
        if (flag == flag_names[i].flag)
            return flag_names[i].name;
    return event_flag_name(flag);
}

static struct value name_flags(struct buf *names, uint32_t flags)
{
    names->len = 0;
    for (uint32_t left = flags & ~(uint32_t)EVENT_STREAMS; left; left &= left - 1) {
        const char *name = flag_name(left & -left);
        if (name) {
            buf_add_char(names, names->len ? ',' : '[');
            value_write(names, text_value(span_of(name)));
        }
    }
    return close_value(names, ']');
}

void builder_write(struct builder *builder, int64_t time_ns, uint32_t flags, struct buf *out)
{
    struct parsed *parsed = &builder->parsed;
    parsed_set(parsed, FIELD_FLAGS, name_flags(&builder->flag_names, flags));
    parsed_set(parsed, FIELD_DATA, close_value(&parsed->data, '}'));
    parsed_set(parsed, FIELD_DATA_UNINDEXED, close_value(&parsed->unindexed, '}'));
    builder->unparsed += flags & (DOCUMENT_UNPARSED | DOCUMENT_UNKNOWN_PARSER) && !(flags & DOCUMENT_REFUSED);
    document_open(out, parsed->has_time ? parsed->time_ns : time_ns);
    shape_write(builder->shape, parsed, out);
    buf_add_char(out, '}');
}

static int64_t unparsed_time(const struct builder *builder, const struct event *event)
{
    return event->time_ns ? event->time_ns : builder->block.read_time_ns;
}

/* A later release's flags must not pass for the sink's own. */
static uint32_t known_flags(const struct event *event)
{
    return event->flags & (DOCUMENT_INVALID_UTF8 - 1);
}

void document_add(struct builder *builder, const struct event *event, struct buf *out)
{
    bool is_plain = builder->head.len && !(event->flags & ~(uint32_t)EVENT_STREAMS) &&
                    event->offset >= event->covers_from;
    if (is_plain && add_plain(builder, event, out))
        return;
    set_place(builder, event);
    uint32_t flags = builder_parse(builder, event->text, known_flags(event));
    builder_write(builder, unparsed_time(builder, event), flags, out);
}

/* Static fields stay in place where what the parser found explains the refusal. */
static bool statics_are_suspect(const struct block *block, struct span reason)
{
    if (!block->parser.len || memmem(reason.data, reason.len, "Limit of", strlen("Limit of")))
        return true;
    for (size_t i = 0; i < block->field_count; i++) {
        struct span name = block->fields[i].name;
        struct span root = take_until(&name, '.');
        for (struct span rest = reason; take_until(&rest, '['), rest.len;)
            if (span_starts_with(rest, root))
                return true;
    }
    return false;
}

void document_add_refused(struct builder *builder, const struct event *event, struct span reason,
                          struct buf *out)
{
    struct block block = builder->block;
    set_place(builder, event);
    uint32_t flags = builder_parse_refused(builder, event->text, known_flags(event), reason);
    for (size_t i = 0, count = statics_are_suspect(&block, reason) ? block.field_count : 0; i < count; i++) {
        parsed_add_data(&builder->parsed, text_value(block.fields[i].name),
                        text_value(block.fields[i].value));
        parsed_unset(&builder->parsed, FIELD_FIRST_STATIC + i);
    }
    builder_write(builder, unparsed_time(builder, event), flags, out);
    builder_start_block(builder, &block);
}

#include "sink/parse/shape.h"

#include "common/escape.h"

#define LABEL_MAX 200

static void add_slot(struct shape *shape, unsigned field, struct span name)
{
    VEC_PUSH(&shape->slots, (struct slot){.field = field, .name = xstrndup(name.data, name.len)});
}

static struct slot *find_slot(const struct shape *shape, struct span name)
{
    VEC_FOREACH (slot, &shape->slots)
        if (span_equal(name, span_of(slot->name)))
            return slot;
    return NULL;
}

static bool clashes_with_specs(struct span name, const struct field_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (field_names_clash(name, span_of(specs[i].name)))
            return true;
    return false;
}

/* The template maps the fields of every parser, so a static field must fit them all. */
static bool static_name_fits(const struct shape *shape, const parser_list *parsers, struct span name)
{
    bool is_label = span_starts_with(name, SPAN("labels."));
    if (!field_name_is_sound(name) || span_equal(name, SPAN("labels")) ||
        (is_label && field_shared_depth(name, name) > 1) ||
        clashes_with_specs(name, known_fields, FIELDS_KNOWN))
        return false;
    for (size_t i = 0; parsers && i < parsers->count; i++)
        if (clashes_with_specs(name, parsers->items[i].parser->fields, parsers->items[i].parser->field_count))
            return false;
    for (unsigned field = 0; field <= FIELD_MESSAGE; field++)
        if (span_equal(name, span_of(known_fields[field].name)))
            return false;
    VEC_FOREACH (slot, &shape->slots)
        if (slot->field >= FIELD_FIRST_STATIC &&
            (field_names_clash(name, span_of(slot->name)) || span_equal(name, span_of(slot->name))))
            return false;
    return true;
}

static void add_label(struct shape *shape, unsigned field, struct span name)
{
    AUTO_BUF label = {0};
    buf_add(&label, SPAN("labels."));
    for (size_t i = 0; i < MIN(name.len, LABEL_MAX); i++)
        buf_add_char(&label,
                     name.data[i] == '.' || name.data[i] <= ' ' || name.data[i] & 0x80 ? '_' : name.data[i]);
    while (span_equal(buf_span(&label), SPAN("labels.")) || find_slot(shape, buf_span(&label)))
        buf_add_char(&label, '_');
    add_slot(shape, field, buf_span(&label));
}

static void add_static(struct shape *shape, const parser_list *parsers, unsigned field, struct span name)
{
    struct slot *parsed_slot = find_slot(shape, name);
    if (!static_name_fits(shape, parsers, name)) {
        add_label(shape, field, name);
    } else if (parsed_slot) {
        shape->overridden[parsed_slot->field] = true;
        parsed_slot->field = field;
    } else {
        add_slot(shape, field, name);
    }
}

static int rank(const struct slot *slot)
{
    return (strncmp(slot->name, "log.", 4) == 0) + (slot->field == FIELD_OFFSET);
}

static int compare_slots(const void *first, const void *second)
{
    const struct slot *a = first, *b = second;
    return rank(a) != rank(b) ? rank(a) - rank(b) : field_name_compare(span_of(a->name), span_of(b->name));
}

static void spell_opener(struct slot *slot)
{
    for (const char *part = slot->name, *end;; part = end + 1, slot->depth++) {
        end = strchrnul(part, '.');
        slot->opens_at[slot->depth] = slot->opener.len;
        value_write(&slot->opener, text_value(span_between(part, end)));
        buf_add(&slot->opener, *end ? SPAN(":{") : SPAN(":"));
        if (!*end)
            return;
    }
}

struct shape *shape_new(const parser_list *parsers, const struct parser *parser, const struct field *statics,
                        size_t static_count)
{
    struct shape *shape = xcalloc(1, sizeof *shape);
    const struct field_spec *specs = parser ? parser->fields : known_fields;
    for (unsigned field = FIELD_TIMESTAMP + 1; field < (parser ? parser->field_count : FIELD_MESSAGE + 1);
         field++)
        add_slot(shape, field, span_of(specs[field].name));
    for (unsigned i = 0; i < static_count; i++)
        add_static(shape, parsers, FIELD_FIRST_STATIC + i, statics[i].name);
    qsort(shape->slots.items, shape->slots.count, sizeof(struct slot), compare_slots);
    VEC_FOREACH (slot, &shape->slots) {
        spell_opener(slot);
        if (slot > shape->slots.items)
            slot->shared = field_shared_depth(span_of(slot[-1].name), span_of(slot->name));
    }
    return shape;
}

void shape_free(void *object)
{
    struct shape *shape = object;
    VEC_FOREACH (slot, &shape->slots) {
        free(slot->name);
        buf_free(&slot->opener);
    }
    VEC_FREE(&shape->slots);
    free(shape);
}

static inline void close_objects(struct buf *out, unsigned count)
{
    memset(buf_reserve(out, FIELD_DEPTH_MAX), '}', FIELD_DEPTH_MAX);
    out->len += count;
}

void shape_write(const struct shape *shape, const struct value values[FIELDS_MAX], struct buf *out)
{
    unsigned open = 0, shared = 0;
    for (const struct slot *slot = shape->slots.items, *end = slot + shape->slots.count; slot < end; slot++) {
        shared = MIN(shared, slot->shared);
        if (values[slot->field].form == VALUE_ABSENT)
            continue;
        close_objects(out, open - shared);
        buf_add_char(out, ',');
        buf_add(out, span_after(buf_span(&slot->opener), slot->opens_at[shared]));
        value_write(out, values[slot->field]);
        open = shared = slot->depth;
    }
    close_objects(out, open);
}

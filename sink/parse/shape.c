#include "sink/parse/shape.h"

#include "common/escape.h"

#define LABEL_MAX 200
_Static_assert(FIELDS_MAX <= UINT8_MAX, "a place takes one byte");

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
    shape->parser = parser;
    const struct field_spec *specs = parser ? parser->fields : known_fields;
    for (unsigned field = FIELD_TIMESTAMP + 1; field < (parser ? parser->field_count : FIELD_MESSAGE + 1);
         field++)
        add_slot(shape, field, span_of(specs[field].name));
    for (unsigned i = 0; i < static_count; i++)
        add_static(shape, parsers, FIELD_FIRST_STATIC + i, statics[i].name);
    qsort(shape->slots.items, shape->slots.count, sizeof(struct slot), compare_slots);
    size_t count = shape->slots.count;
    shape->shared = xcalloc(count, count);
    for (size_t place = 0; place < count; place++) {
        struct slot *slot = &shape->slots.items[place];
        shape->places[slot->field] = (uint8_t)place;
        spell_opener(slot);
        for (size_t before = 0; before < place; before++)
            shape->shared[before * count + place] =
                (uint8_t)field_shared_depth(span_of(shape->slots.items[before].name), span_of(slot->name));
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
    free(shape->shared);
    free(shape);
}

static inline char *put_closers(char *to, unsigned count)
{
    memset(to, '}', FIELD_DEPTH_MAX);
    return to + count;
}

void shape_write(const struct shape *shape, const struct parsed *parsed, struct buf *out)
{
    uint64_t filled[FIELD_SET_WORDS] = {0};
    for (unsigned word = 0; word < FIELD_SET_WORDS; word++) {
        for (uint64_t left = parsed->present[word]; left; left &= left - 1) {
            unsigned place = shape->places[64 * word + (unsigned)__builtin_ctzll(left)];
            filled[place / 64] |= (uint64_t)1 << place % 64;
        }
    }
    unsigned open = 0;
    const uint8_t *shared_with_last = shape->shared;
    for (unsigned word = 0; word < FIELD_SET_WORDS; word++) {
        for (uint64_t left = filled[word]; left; left &= left - 1) {
            unsigned place = 64 * word + (unsigned)__builtin_ctzll(left);
            const struct slot *slot = &shape->slots.items[place];
            unsigned shared = MIN(open, shared_with_last[place]);
            struct span opener = span_after(buf_span(&slot->opener), slot->opens_at[shared]);
            char *to = put_closers(buf_reserve(out, FIELD_DEPTH_MAX + 1 + opener.len), open - shared);
            *to++ = ',';
            out->len = (size_t)((char *)mempcpy(to, opener.data, opener.len) - out->data);
            value_write(out, parsed->values[slot->field]);
            open = slot->depth;
            shared_with_last = shape->shared + place * shape->slots.count;
        }
    }
    char *to = put_closers(buf_reserve(out, FIELD_DEPTH_MAX), open);
    out->len = (size_t)(to - out->data);
}

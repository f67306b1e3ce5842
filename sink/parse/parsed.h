/* What a parser found in one event, and the rules for where it goes. Belongs to one thread. */
#pragma once

#include "common/block.h"
#include "common/json.h"
#include "common/pattern.h"
#include "sink/parse/fields.h"

/* These join the event's own flags in log.flags. */
enum document_flag {
    DOCUMENT_INVALID_UTF8 = 1 << 16,
    DOCUMENT_UNPARSED = 1 << 17,
    DOCUMENT_UNKNOWN_PARSER = 1 << 18,
    DOCUMENT_BAD_TIME = 1 << 19,
    DOCUMENT_REFUSED = 1 << 20,
};

enum value_form { VALUE_ABSENT, VALUE_TEXT, VALUE_JSON };

struct value {
    struct span bytes;
    enum value_form form;
};

static inline struct value text_value(struct span text)
{
    return (struct value){text, VALUE_TEXT};
}

static inline struct value json_value(struct span json)
{
    return (struct value){json, VALUE_JSON};
}

#define FIELDS_MAX (FIELD_FIRST_STATIC + BLOCK_FIELDS_MAX)
#define FIELD_SET_WORDS ((FIELDS_MAX + 63) / 64)
#define KEY_SLOTS 512

struct parser;

struct parsed {
    const struct parser *parser;
    struct value values[FIELDS_MAX]; /* by field id, where `present` has its bit */
    uint64_t present[FIELD_SET_WORDS];
    const bool *overridden; /* by field id: a static field has its name */
    struct buf data;        /* an object, left open */
    struct buf unindexed;   /* the same */
    int64_t read_time_ns;
    int64_t time_ns;
    bool has_time;
    uint32_t flags;
    struct buf scratch; /* the parser's, for as long as the values live */
    struct buf time_text;
    struct matcher *matcher;
    /* The keys in `data`, to tell one that comes twice. Slots of an older generation are empty. */
    struct {
        uint64_t hash;
        uint64_t generation;
    } keys[KEY_SLOTS];
    uint64_t generation;
    unsigned key_count;
};

static inline bool parsed_has(const struct parsed *parsed, unsigned field)
{
    return parsed->present[field / 64] >> field % 64 & 1;
}

static inline void parsed_unset(struct parsed *parsed, unsigned field)
{
    parsed->present[field / 64] &= ~((uint64_t)1 << field % 64);
}

/* An absent value unsets the field. */
static inline void parsed_set(struct parsed *parsed, unsigned field, struct value value)
{
    parsed_unset(parsed, field);
    parsed->present[field / 64] |= (uint64_t)(value.form != VALUE_ABSENT) << field % 64;
    parsed->values[field] = value;
}

/* Forgets what the parser found. */
void parsed_clear(struct parsed *parsed);
void parsed_free(struct parsed *parsed);

/* Sets a field. False if it is taken, or the value does not suit its type. */
bool parsed_try_field(struct parsed *parsed, unsigned field, struct value value);
/* The same, but what the field does not take goes to `data` under the field's name. */
void parsed_add_field(struct parsed *parsed, unsigned field, struct value value);
/* Takes a key of the line and its value, by the key rule. A key in JSON form has its quotes. */
void parsed_add_key(struct parsed *parsed, struct value key, struct value value);
void parsed_add_data(struct parsed *parsed, struct value key, struct value value);
void parsed_set_time(struct parsed *parsed, bool readable, int64_t time_ns);

void value_write(struct buf *out, struct value value);

/* Ends an object or array that was opened by its first item; absent if there was none. */
static inline struct value close_value(struct buf *items, char closer)
{
    if (!items->len)
        return (struct value){0};
    buf_add_char(items, closer);
    return json_value(buf_span(items));
}

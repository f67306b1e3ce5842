#include "common/escape.h"
#include "common/scan.h"
#include "sink/parse/parser.h"

#include <arpa/inet.h>

/* An index refuses a document with a term over 32,766 bytes, and a term of `data` is a key and its value. */
#define DATA_MEMBER_MAX 32000
#define KEY_PATH_MAX 256

void parsed_clear(struct parsed *parsed)
{
    _Static_assert(FIELD_FIRST_PARSED < 64 && FIELD_FIRST_STATIC / 64 == 2,
                   "the parsed fields span three words");
    parsed->present[0] &= ~(UINT64_MAX << FIELD_FIRST_PARSED);
    parsed->present[1] = 0;
    parsed->present[2] &= UINT64_MAX << FIELD_FIRST_STATIC % 64;
    parsed->data.len = parsed->unindexed.len = parsed->scratch.len = 0;
    parsed->has_time = false;
    parsed->flags = 0;
    parsed->generation++;
    parsed->key_count = 0;
}

void parsed_free(struct parsed *parsed)
{
    buf_free(&parsed->data);
    buf_free(&parsed->unindexed);
    buf_free(&parsed->scratch);
    buf_free(&parsed->time_text);
    matcher_free(parsed->matcher);
}

static inline bool is_json_string(struct value value)
{
    return value.form == VALUE_JSON && value.bytes.data[0] == '"';
}

static inline bool is_json_container(struct value value)
{
    return value.form == VALUE_JSON && (value.bytes.data[0] == '{' || value.bytes.data[0] == '[');
}

/* Escapes stay as they are. */
static inline struct span unquoted(struct value value)
{
    return is_json_string(value) ? (struct span){value.bytes.data + 1, value.bytes.len - 2} : value.bytes;
}

void value_write(struct buf *out, struct value value)
{
    if (value.form == VALUE_TEXT) {
        buf_add_char(out, '"');
        escape_json(out, value.bytes);
        buf_add_char(out, '"');
        return;
    }
    buf_add(out, value.bytes);
}

/* JSON allows no plus sign and no leading zeros, so they are taken off where that keeps the value. */
static struct span trim_number(struct span text)
{
    if (text.len > 1 && text.data[0] == '+' && is_digit(text.data[1]))
        text = span_after(text, 1);
    while (text.len > 1 && text.data[0] == '0' && is_digit(text.data[1]))
        text = span_after(text, 1);
    return text;
}

/* Some writers give every number a fraction, as in 200.0. */
static struct span without_zero_fraction(struct span text)
{
    size_t len = text.len;
    while (len && text.data[len - 1] == '0')
        len--;
    return len && text.data[len - 1] == '.' ? (struct span){text.data, len - 1} : text;
}

static bool is_word(struct span text, const char *word)
{
    return text.len == strlen(word) && strncasecmp(text.data, word, text.len) == 0;
}

static bool is_long(struct span text)
{
    bool negative = text.len > 1 && text.data[0] == '-' && text.data[1] != '0';
    uint64_t size;
    return span_to_u64(span_after(text, negative), &size) && size <= (uint64_t)INT64_MAX + negative;
}

static bool is_double(struct span text)
{
    struct json_value number;
    return json_parse(text, &number) && number.type == JSON_NUMBER && number.raw.len == text.len;
}

static bool is_ip(struct span text)
{
    char copy[INET6_ADDRSTRLEN];
    struct in6_addr address;
    if (text.len >= sizeof copy || memchr(text.data, '\0', text.len))
        return false;
    *(char *)mempcpy(copy, text.data, text.len) = '\0';
    return inet_pton(AF_INET, copy, &address) == 1 || inet_pton(AF_INET6, copy, &address) == 1;
}

static bool convert(struct value *value, enum field_type type)
{
    struct span text = unquoted(*value);
    switch (type) {
    case TYPE_LONG:
        *value = json_value(trim_number(without_zero_fraction(text)));
        return is_long(value->bytes);
    case TYPE_DOUBLE:
        *value = json_value(trim_number(text));
        return is_double(value->bytes);
    case TYPE_BOOLEAN:
        *value = json_value(is_word(text, "true") ? SPAN("true") : SPAN("false"));
        return is_word(text, "true") || is_word(text, "false");
    case TYPE_IP:
        return is_ip(text);
    case TYPE_TEXT:
        return value->form == VALUE_TEXT || is_json_string(*value);
    default:
        return !is_json_container(*value);
    }
}

bool parsed_try_field(struct parsed *parsed, unsigned field, struct value value)
{
    if (parsed_has(parsed, field) || parsed->overridden[field] ||
        !convert(&value, parsed->parser->fields[field].type))
        return false;
    parsed_set(parsed, field, value);
    return true;
}

void parsed_add_field(struct parsed *parsed, unsigned field, struct value value)
{
    if (!parsed_try_field(parsed, field, value))
        parsed_add_data(parsed, text_value(span_of(parsed->parser->fields[field].name)), value);
}

/* Past half the slots every key counts as new, which bounds the work. */
static bool key_is_new(struct parsed *parsed, struct span key)
{
    if (parsed->key_count >= KEY_SLOTS / 2)
        return true;
    uint64_t hash = hash_bytes(key, 0);
    size_t slot = hash % KEY_SLOTS;
    for (; parsed->keys[slot].generation == parsed->generation; slot = (slot + 1) % KEY_SLOTS)
        if (parsed->keys[slot].hash == hash)
            return false;
    parsed->keys[slot].hash = hash;
    parsed->keys[slot].generation = parsed->generation;
    parsed->key_count++;
    return true;
}

/* An index refuses a key that comes twice, so the second `k` becomes `k_2`. */
static void number_key(struct parsed *parsed, size_t key_at)
{
    struct buf *data = &parsed->data;
    size_t stem_end = data->len - 1;
    unsigned number = 2;
    do {
        data->len = stem_end;
        buf_add_char(data, '_');
        buf_add_decimal(data, number++);
        buf_add_char(data, '"');
    } while (!key_is_new(parsed, (struct span){data->data + key_at + 1, data->len - key_at - 2}));
}

void parsed_add_data(struct parsed *parsed, struct value key, struct value value)
{
    struct buf *data = &parsed->data;
    size_t start = data->len;
    buf_add_char(data, start ? ',' : '{');
    value_write(data, key);
    if (!key_is_new(parsed, unquoted(key)))
        number_key(parsed, start + 1);
    buf_add_char(data, ':');
    value_write(data, value);
    if (data->len - start > DATA_MEMBER_MAX) {
        buf_add_char(&parsed->unindexed, parsed->unindexed.len ? ',' : '{');
        buf_add(&parsed->unindexed, span_after(buf_span(data), start + 1));
        data->len = start;
    }
}

void parsed_set_time(struct parsed *parsed, bool readable, int64_t time_ns)
{
    parsed->has_time = readable;
    parsed->time_ns = time_ns;
    parsed->flags =
        readable ? parsed->flags & ~(uint32_t)DOCUMENT_BAD_TIME : parsed->flags | DOCUMENT_BAD_TIME;
}

static bool take_time(struct parsed *parsed, struct value value)
{
    if (parsed->has_time)
        return false;
    struct span text = unquoted(value);
    if (is_json_string(value) && memchr(text.data, '\\', text.len)) {
        parsed->time_text.len = 0;
        json_unescape(&parsed->time_text, &(struct json_value){value.bytes, JSON_STRING, true});
        text = buf_span(&parsed->time_text);
    }
    int64_t time_ns = 0;
    bool readable = time_read(&parsed->parser->time, text, parsed->read_time_ns, &time_ns);
    parsed_set_time(parsed, readable, time_ns);
    return readable;
}

static bool follow_route(struct parsed *parsed, struct span key, struct value value);

/* The object itself stays whole in `data`. */
static void follow_inner_routes(struct parsed *parsed, struct span key, struct span object)
{
    char path[KEY_PATH_MAX];
    struct json_reader reader = json_members(object);
    for (struct json_value name, member; json_next_member(&reader, &name, &member);) {
        struct span inner = json_inside(&name);
        if (key.len + 1 + inner.len > sizeof path)
            continue;
        char *end = mempcpy(mempcpy(mempcpy(path, key.data, key.len), ".", 1), inner.data, inner.len);
        follow_route(parsed, span_between(path, end), json_value(member.raw));
    }
}

/* Returns whether the value has found its place. A stamp stays in `data` too, since its zone and its exact
 * digits would be lost. */
static bool follow_route(struct parsed *parsed, struct span key, struct value value)
{
    const struct route *route = map_get(&parsed->parser->routes, key);
    if (!route)
        return false;
    if (is_json_container(value)) {
        if (route->has_inner)
            follow_inner_routes(parsed, key, value.bytes);
        return false;
    }
    if (route->is_time && take_time(parsed, value) && span_equal(key, SPAN("@timestamp")))
        return true;
    return route->field && parsed_try_field(parsed, route->field, value);
}

void parsed_add_key(struct parsed *parsed, struct value key, struct value value)
{
    if (!follow_route(parsed, unquoted(key), value))
        parsed_add_data(parsed, key, value);
}

#include "common/json.h"

#include "common/scan.h"

#include <ctype.h>

/* Each skip_ function returns the end of what it skipped, or NULL where the text is not JSON. */

static inline const char *skip_space(const char *at, const char *end)
{
    while (at < end && (unsigned char)*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r'))
        at++;
    return at;
}

static const char *skip_escape(const char *at, const char *end)
{
    if (end - at < 2)
        return NULL;
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
    if (end - at < 6)
        return NULL;
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return NULL;
    return at + 6;
}

static __attribute__((noinline)) const char *skip_escaped_string(const char *at, const char *end)
{
    while (at < end && *at == '\\') {
        if (!(at = skip_escape(at, end)))
            return NULL;
        at = scan_to_json_special(at, end);
    }
    return at < end && *at == '"' ? at + 1 : NULL;
}

static ALWAYS_INLINE const char *skip_string(const char *at, const char *end, bool *escaped)
{
    at = scan_to_json_special(at + 1, end);
    *escaped = at == end || *at != '"';
    return *escaped ? skip_escaped_string(at, end) : at + 1;
}

static inline const char *skip_digits(const char *at, const char *end)
{
    const char *first = at;
    while (at < end && is_digit(*at))
        at++;
    return at > first ? at : NULL;
}

static inline const char *skip_number(const char *at, const char *end)
{
    at += *at == '-';
    at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
    if (at && at < end && *at == '.')
        at = skip_digits(at + 1, end);
    if (at && at < end && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (end - at > 1 && (at[1] == '+' || at[1] == '-')), end);
    return at;
}

static inline const char *skip_word(const char *at, const char *end, struct span word)
{
    return span_starts_with(span_between(at, end), word) ? at + word.len : NULL;
}

/* Skips a member's name and the colon, up to its value. */
static ALWAYS_INLINE const char *skip_key(const char *at, const char *end, struct json_value *key)
{
    *key = (struct json_value){.raw = SPAN("\"\""), .type = JSON_STRING};
    const char *after = at < end && *at == '"' ? skip_string(at, end, &key->escaped) : NULL;
    if (!after)
        return NULL;
    key->raw = span_between(at, after);
    at = skip_space(after, end);
    return at < end && *at == ':' ? skip_space(at + 1, end) : NULL;
}

static const char *skip_container(const char *at, const char *end, int depth);

static ALWAYS_INLINE const char *skip_value(const char *at, const char *end, int depth,
                                            struct json_value *value)
{
    if (!at || at == end)
        return NULL;
    const char *after;
    value->escaped = false;
    if (*at == '"') {
        value->type = JSON_STRING;
        after = skip_string(at, end, &value->escaped);
    } else if (*at <= '9') {
        value->type = JSON_NUMBER;
        after = skip_number(at, end);
    } else if (*at == '{' || *at == '[') {
        value->type = *at == '{' ? JSON_OBJECT : JSON_ARRAY;
        after = skip_container(at, end, depth + 1);
    } else {
        value->type = *at == 'n' ? JSON_NULL : JSON_BOOL;
        after = skip_word(at, end, *at == 'n' ? SPAN("null") : *at == 't' ? SPAN("true") : SPAN("false"));
    }
    value->raw = span_between(at, after ? after : at);
    return after;
}

static const char *skip_container(const char *at, const char *end, int depth)
{
    char closer = *at == '{' ? '}' : ']';
    if (depth > JSON_DEPTH_MAX)
        return NULL;
    at = skip_space(at + 1, end);
    if (at < end && *at == closer)
        return at + 1;
    for (struct json_value ignored;; at = skip_space(at + 1, end)) {
        at = skip_value(closer == '}' ? skip_key(at, end, &ignored) : at, end, depth, &ignored);
        if (!at || (at = skip_space(at, end)) == end)
            return NULL;
        if (*at != ',')
            return *at == closer ? at + 1 : NULL;
    }
}

bool json_take_string(struct span *text, struct json_value *string)
{
    if (!span_starts_with(*text, SPAN("\"")) || !skip_value(text->data, text->data + text->len, 0, string))
        return false;
    *text = span_after(*text, string->raw.len);
    return true;
}

static struct json_reader open_reader(struct span text, char opener)
{
    if (!text.len)
        return (struct json_reader){.failed = true};
    const char *end = text.data + text.len;
    const char *at = skip_space(text.data, end);
    bool opens = at < end && *at == opener;
    return (struct json_reader){.at = opens ? at + 1 : NULL, .end = end, .failed = !opens};
}

struct json_reader json_members(struct span object)
{
    return open_reader(object, '{');
}

struct json_reader json_elements(struct span array)
{
    return open_reader(array, '[');
}

/* Returns where the next item starts, or NULL when the reader has finished or failed. */
static inline const char *next_item(struct json_reader *reader, char closer)
{
    if (!reader->at)
        return NULL;
    const char *at = skip_space(reader->at, reader->end);
    bool closes = at < reader->end && *at == closer;
    if (closes || at == reader->end || (reader->started && *at != ',')) {
        reader->failed = !closes || skip_space(at + 1, reader->end) != reader->end;
        return reader->at = NULL;
    }
    at = reader->started ? skip_space(at + 1, reader->end) : at;
    reader->started = true;
    return at;
}

bool json_next_member(struct json_reader *reader, struct json_value *key, struct json_value *value)
{
    const char *at = next_item(reader, '}');
    if (!at)
        return false;
    reader->at = skip_value(skip_key(at, reader->end, key), reader->end, 1, value);
    reader->failed = !reader->at;
    return !reader->failed;
}

bool json_next_element(struct json_reader *reader, struct json_value *value)
{
    const char *at = next_item(reader, ']');
    if (!at)
        return false;
    reader->at = skip_value(at, reader->end, 1, value);
    reader->failed = !reader->at;
    return !reader->failed;
}

bool json_parse(struct span text, struct json_value *value)
{
    if (!text.len)
        return false;
    const char *end = text.data + text.len;
    const char *after = skip_value(skip_space(text.data, end), end, 0, value);
    return after && skip_space(after, end) == end;
}

FLATTEN bool json_find(struct span object, struct span path, struct json_value *value)
{
    struct json_reader reader = json_members(object);
    for (struct json_value key, member; json_next_member(&reader, &key, &member);) {
        struct span name = json_inside(&key);
        if (!span_starts_with(path, name))
            continue;
        if (path.len == name.len) {
            *value = member;
            return true;
        }
        if (path.data[name.len] == '.' && json_find(member.raw, span_after(path, name.len + 1), value))
            return true;
    }
    return false;
}

static uint32_t hex4(const char *digits)
{
    uint32_t value = 0;
    for (int i = 0; i < 4; i++)
        value = value << 4 | hex_digit_value(digits[i]);
    return value;
}

static char *put_utf8(char *out, uint32_t code)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[tail] | code >> (6 * tail));
    while (tail--)
        *out++ = (char)(0x80 | (code >> (6 * tail) & 0x3f));
    return out;
}

/* Reads the \u escape, or the pair of them, at `*at`. */
static uint32_t take_code_point(const char **at, const char *end)
{
    uint32_t code = hex4(*at + 2);
    *at += 6;
    if (code < 0xd800 || code > 0xdfff)
        return code;
    uint32_t low = span_starts_with(span_between(*at, end), SPAN("\\u")) ? hex4(*at + 2) : 0;
    if (code > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return 0xfffd;
    *at += 6;
    return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
}

void json_unescape(struct buf *out, const struct json_value *string)
{
    static const char meanings[128] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
    struct span text = json_inside(string);
    const char *at = text.data, *end = at + text.len;
    char *to = buf_reserve(out, text.len);
    for (const char *slash; string->escaped && (slash = memchr(at, '\\', (size_t)(end - at)));) {
        to = mempcpy(to, at, (size_t)(slash - at));
        at = slash;
        if (at[1] == 'u') {
            to = put_utf8(to, take_code_point(&at, end));
        } else {
            *to++ = meanings[at[1] & 0x7f];
            at += 2;
        }
    }
    to = mempcpy(to, at, (size_t)(end - at));
    out->len = (size_t)(to - out->data);
}

/* A strict (RFC 8259) JSON scanner. It allocates nothing and yields spans of the original bytes, so values
 * keep their exact form. It passes bytes over 0x7f unchecked: ask utf8_valid(). Any thread may call. */
#pragma once

#include "common/bytes.h"

/* Text nested deeper than this is refused. */
#define JSON_DEPTH_MAX 64

enum json_type { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json_value {
    struct span raw; /* with its quotes or brackets */
    enum json_type type;
    bool escaped; /* a string that holds a backslash */
};

/* Walks one object or array, checking as it goes:
 *
 *     struct json_reader reader = json_members(line);
 *     for (struct json_value key, value; json_next_member(&reader, &key, &value);)
 *         ...
 *     if (reader.failed)
 *         the line is not one JSON object
 */
struct json_reader {
    const char *at;
    const char *end;
    bool started;
    bool failed;
};

struct json_reader json_members(struct span object);
struct json_reader json_elements(struct span array);
bool json_next_member(struct json_reader *reader, struct json_value *key, struct json_value *value);
bool json_next_element(struct json_reader *reader, struct json_value *value);

/* Whether `text` is exactly one value, white space aside. */
MUST_CHECK bool json_parse(struct span text, struct json_value *value);

/* Takes the string that `text` starts with. */
MUST_CHECK bool json_take_string(struct span *text, struct json_value *string);

/* Finds the first member called `path`; "a.b" also finds b inside a. Checks only as far as it reads. */
MUST_CHECK bool json_find(struct span object, struct span path, struct json_value *value);

/* What stands between a string's quotes, still escaped. */
static inline struct span json_inside(const struct json_value *string)
{
    return (struct span){string->raw.data + 1, string->raw.len - 2};
}

/* Appends a scanned string's text, never longer than its raw form. Half a surrogate pair becomes U+FFFD. */
void json_unescape(struct buf *out, const struct json_value *string);

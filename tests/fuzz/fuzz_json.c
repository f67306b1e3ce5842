#include "common/json.h"
#include "tests/fuzz/fuzz.h"

#include <cJSON.h>

/* cJSON refuses half a surrogate pair and stops at a NUL, so it is asked only for what it can say. */
static void check_string(const struct json_value *string)
{
    AUTO_BUF text = {0};
    json_unescape(&text, string);
    assert(text.len <= string->raw.len);
    assert(!oracle_is_utf8(string->raw) || oracle_is_utf8(buf_span(&text)));
    cJSON *other = cJSON_ParseWithLength(string->raw.data, string->raw.len);
    assert(!other || strcmp(other->valuestring, buf_text(&text)) == 0);
    cJSON_Delete(other);
}

static void check_value(const struct json_value *value)
{
    assert(oracle_is_json(value->raw, JSON_DEPTH_MAX));
    if (value->type == JSON_STRING)
        check_string(value);
    struct json_value key, inner, found;
    struct json_reader members = json_members(value->raw), elements = json_elements(value->raw);
    while (json_next_member(&members, &key, &inner)) {
        bool findable = json_find(value->raw, json_inside(&key), &found);
        assert(findable);
        check_string(&key);
        check_value(&inner);
    }
    while (json_next_element(&elements, &inner))
        check_value(&inner);
    assert(members.failed == (value->type != JSON_OBJECT) && elements.failed == (value->type != JSON_ARRAY));
}

static void fuzz(struct span input)
{
    struct json_value whole, key, value;
    bool valid = json_parse(input, &whole);
    assert(valid == oracle_is_json(input, JSON_DEPTH_MAX));
    struct json_reader reader = json_members(input);
    while (json_next_member(&reader, &key, &value))
        continue;
    assert(reader.failed == !(valid && whole.type == JSON_OBJECT));
    if (valid)
        check_value(&whole);
}

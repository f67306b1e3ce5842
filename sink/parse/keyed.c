/* The parsers whose lines name their own keys: json, logfmt and users' patterns. */
#include "common/escape.h"
#include "sink/parse/parser.h"
#include "sink/parse/words.h"

void json_make_forwardable(struct span *line, struct buf *scratch)
{
    *line = without_bom(*line);
    bool one_line = !memchr(line->data, '\n', line->len) && !memchr(line->data, '\r', line->len);
    if (one_line && utf8_valid(*line))
        return;
    for (struct span rest = *line; rest.len;) {
        size_t len = utf8_char_len(rest);
        struct span character = take_bytes(&rest, MAX(len, 1));
        /* A tab is white space wherever a line end is, and as wrong inside a string. */
        if (!len)
            escape_json(scratch, character);
        else
            buf_add(scratch, *character.data == '\n' || *character.data == '\r' ? SPAN("\t") : character);
    }
    *line = buf_span(scratch);
}

FLATTEN bool parse_json(struct parsed *parsed, struct span line)
{
    json_make_forwardable(&line, &parsed->scratch);
    struct json_reader reader = json_members(line);
    for (struct json_value key, value; json_next_member(&reader, &key, &value);)
        parsed_add_key(parsed, json_value(key.raw), json_value(value.raw));
    return !reader.failed;
}

static inline bool is_blank(char byte)
{
    return (unsigned char)byte <= ' ';
}

static struct span take_bare(struct span *rest, bool is_key)
{
    size_t len = 0;
    while (len < rest->len && !is_blank(rest->data[len]) &&
           !(is_key && (rest->data[len] == '=' || rest->data[len] == '"')))
        len++;
    return take_bytes(rest, len);
}

/* Most writers quote as JSON does. From the others, only \" and \\ are taken as escapes. */
static struct value quoted_value(struct parsed *parsed, struct span inside)
{
    struct span quoted = {inside.data - 1, inside.len + 2};
    struct json_value string;
    if (!memchr(inside.data, '\\', inside.len))
        return text_value(inside);
    if (json_parse(quoted, &string) && utf8_valid(inside))
        return json_value(quoted);
    return text_value(unshield(inside, "\"\\", &parsed->scratch));
}

static bool take_pair(struct parsed *parsed, struct span *rest, bool is_first)
{
    struct span key = take_bare(rest, true), inside;
    struct value value = json_value(SPAN("true"));
    bool has_value = take_char(rest, '=');
    /* Without a pair at its start, any sentence would pass as a row of bare keys. */
    if (!key.len || (is_first && !has_value))
        return false;
    if (has_value && take_quoted(rest, &inside))
        value = quoted_value(parsed, inside);
    else if (has_value && !span_starts_with(*rest, SPAN("\"")))
        value = text_value(take_bare(rest, false));
    if (has_value)
        parsed_add_key(parsed, text_value(key), value);
    else
        parsed_add_data(parsed, text_value(key), value);
    return !rest->len || is_blank(rest->data[0]);
}

FLATTEN bool parse_logfmt(struct parsed *parsed, struct span line)
{
    buf_reserve(&parsed->scratch, line.len);
    for (bool is_first = true;; is_first = false) {
        while (line.len && is_blank(line.data[0]))
            line = span_after(line, 1);
        if (!line.len)
            return !is_first;
        if (!take_pair(parsed, &line, is_first))
            return false;
    }
}

bool parse_patterns(struct parsed *parsed, struct span line)
{
    VEC_FOREACH (captures, &parsed->parser->patterns) {
        enum match match = pattern_match(captures->pattern, parsed->matcher, line);
        if (match == MATCH_GAVE_UP)
            parsed->flags |= EVENT_PATTERN_LIMIT;
        if (match != MATCH_FOUND)
            continue;
        for (unsigned i = 0; i < captures->count; i++) {
            struct span text = matcher_group(parsed->matcher, captures->named[i].group);
            if (text.data)
                parsed_add_key(parsed, text_value(captures->named[i].name), text_value(text));
        }
        return true;
    }
    return false;
}

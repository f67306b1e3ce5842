/* A config of parsers for tests, and what must hold for every document. */
#pragma once

#include "common/json.h"
#include "sink/document.h"
#include "tests/fuzz/oracles.h"

#include <assert.h>

struct parsers_section {
    parser_list parsers;
};

static inline bool check_parsers_section(void *section, struct conf_check *check)
{
    return parsers_check(&((struct parsers_section *)section)->parsers, check);
}

static inline struct parsers_section *load_parsers(const char *yaml, struct buf *error)
{
    static const struct conf_key keys[] = {
        {"parsers", CONF_AT(struct parsers_section, parsers, CONF_SECTIONS), .table = &parser_table}, {0}};
    static const struct conf_table table = {sizeof(struct parsers_section), check_parsers_section, keys};
    return conf_load_text(&table, "sink.yaml", span_of(yaml), error);
}

/* The raw JSON at a dotted path, or "" where there is none. */
static inline struct span member_at(struct span document, const char *path)
{
    struct json_value value;
    return json_find(document, span_of(path), &value) ? value.raw : SPAN("");
}

/* Inside `data` the keys are the line's, and only those at its top are ours to keep apart. */
static inline void assert_keys_differ(struct span object, bool descend)
{
    struct json_reader reader = json_members(object);
    for (struct json_value key, value, other, ignored; json_next_member(&reader, &key, &value);) {
        for (struct json_reader rest = reader; json_next_member(&rest, &other, &ignored);)
            assert(!span_equal(key.raw, other.raw));
        if (descend && value.type == JSON_OBJECT)
            assert_keys_differ(value.raw, !span_starts_with(key.raw, SPAN("\"data")));
    }
}

static inline void assert_number_at(struct span document, const char *path, int64_t number)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%lld", (long long)number);
    assert(span_equal(member_at(document, path), span_of(digits)));
}

static inline void assert_text_at(struct span document, const char *path, struct span text)
{
    AUTO_BUF expected = {0};
    buf_add_char(&expected, '"');
    oracle_escape(&expected, text);
    buf_add_char(&expected, '"');
    assert(span_equal(member_at(document, path), buf_span(&expected)));
}

static inline void assert_sound_document(struct span document, const struct block *block,
                                         const struct event *event)
{
    assert(oracle_is_document(document));
    assert_keys_differ(document, true);
    assert_text_at(document, "host.name", block->host);
    assert_text_at(document, "log.file.path", block->path);
    assert_number_at(document, "log.offset", (int64_t)event->offset);
    assert_number_at(document, "log.span", (int64_t)(event->end - event->offset));
    if (event->offset != event->covers_from)
        assert_number_at(document, "log.gap", (int64_t)(event->offset - event->covers_from));
    struct span flags = member_at(document, "log.flags");
    if (!block->parser.len || memmem(flags.data, flags.len, "unparsed", 8) ||
        memmem(flags.data, flags.len, "refused", 7))
        assert_text_at(document, "message", event->text);
    assert(member_at(document, "message").len && member_at(document, "@timestamp").len);
    assert(!member_at(document, "_id").len && !member_at(document, "_index").len);
}

/* The first byte chooses the parser; the rest is the line. */
#include "tests/fuzz/documents.h"
#include "tests/fuzz/fuzz.h"

static const char config[] =
    "parsers:\n"
    "- {name: typed, type: json, time_field: a.t, keep_original: true, rename: {m: message, a.b: log.b},\n"
    "   types: {l: long, d: double, b: boolean, i: ip, t: text, a.b: long}}\n"
    "- {name: mine, time_formats: ['%b %e %T,%f'], timezone: Europe/Berlin, types: {n: double},\n"
    "   patterns: ['^(?<time>\\S+ +\\S+ \\S+) (?<level>\\w+) (?<n>\\S*) (?<msg>.*)', "
    "'(?<k>é.)|(?<k>=.)(?<k>.)']}\n";

static void check_foreign(struct builder *builder, struct span parser, struct span value)
{
    AUTO_BUF document = {0};
    struct foreign_record record = {.value = value, .topic = SPAN("t"), .offset = 7, .parser = parser};
    document_add_foreign(builder, &record, &document);
    assert(oracle_is_document(buf_span(&document)));
    assert_number_at(member_at(buf_span(&document), "kafka"), "offset", 7);
    document.len = 0;
    document_add_foreign_refused(builder, &record, value, &document);
    assert(oracle_is_document(buf_span(&document)));
    assert_text_at(buf_span(&document), "message", line_text(value));
    document.len = 0;
    bool has_id = document_foreign_id(value, &(struct conf_list){(const char *[]){"a.b", "m"}, 2}, &document);
    assert(has_id == (document.len > 0));
}

static void fuzz(struct span input)
{
    static const char *const names[] = {"",       "json",        "logfmt", "syslog",
                                        "access", "timestamped", "typed",  "mine"};
    static struct parsers_section *section;
    static struct builder *builder;
    if (!section) {
        section = load_parsers(config, &(struct buf){0});
        builder = builder_new(&section->parsers);
    }
    if (!input.len)
        return;
    struct block block = {.host = SPAN("h"),
                          .path = SPAN("/p"),
                          .read_time_ns = 1798900511000000000,
                          .parser = span_of(names[(unsigned char)input.data[0] % LENGTH_OF(names)])};
    struct event event = {.text = span_after(input, 1), .offset = 5, .end = 5 + input.len};
    AUTO_BUF first = {0};
    AUTO_BUF again = {0};
    builder_start_block(builder, &block);
    document_add(builder, &event, &first);
    assert_sound_document(buf_span(&first), &block, &event);
    document_add_refused(builder, &event, SPAN("why"), &again);
    assert_sound_document(buf_span(&again), &block, &event);
    again.len = 0;
    document_add(builder, &event, &again);
    assert(span_equal(buf_span(&first), buf_span(&again)));
    check_foreign(builder, block.parser, event.text);
}

/* The cutter on examples. */
#include "tests/unit/cutting.h"
#include "tests/unit/testing.h"

#define CRI "2027-01-02T14:35:11.123456789Z "
#define DOCKER(text, stream) \
    "{\"log\":\"" text "\",\"stream\":\"" stream "\",\"time\":\"2027-01-02T14:35:11.5Z\"}\n"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* Each event as a letter for each flag, then its text in angle brackets. */
static void assert_events(const struct cutting *cutting, const char *expected)
{
    AUTO_BUF shown = {0};
    VEC_FOREACH (event, &cutting->events) {
        for (int bit = 0; bit < 9; bit++)
            if (event->flags >> bit & 1)
                buf_add_char(&shown, "SPOERLWBN"[bit]);
        buf_printf(&shown, "<%.*s>", SPAN_ARG(event->text));
    }
    assert_string_equal(buf_text(&shown), expected);
}

static struct cutting cut_flushed(const char *yaml, size_t limit, struct span stream, struct flush_at first)
{
    struct test_source *source = load_source(yaml);
    if (limit)
        shrink_limits(source->cut.cutter, limit);
    struct flush_at flushes[] = {first, {stream.len, CUT_FLUSH_ALL}};
    struct cutting cutting = cut_stream(source->cut.cutter, stream, flushes, LENGTH_OF(flushes), NULL);
    conf_free(source);
    return cutting;
}

static void expect_flushed(const char *yaml, const char *before, enum cut_flush flush, const char *after,
                           const char *expected)
{
    AUTO_FREE char *stream = xasprintf("%s%s", before, after);
    AUTO_CUTTING cutting = cut_flushed(yaml, 0, span_of(stream), (struct flush_at){strlen(before), flush});
    assert_events(&cutting, expected);
}

static void expect(const char *yaml, size_t limit, struct span stream, const char *expected)
{
    AUTO_CUTTING cutting = cut_flushed(yaml, limit, stream, (struct flush_at){0});
    assert_events(&cutting, expected);
}

/* The stream is the events, one after the other. */
static void expect_groups(const char *yaml, const char *const *events)
{
    AUTO_BUF stream = {0};
    AUTO_BUF expected = {0};
    for (; *events; events++) {
        buf_printf(&stream, "%s\n", *events);
        buf_printf(&expected, "<%s>", *events);
    }
    expect(yaml, 0, buf_span(&stream), buf_text(&expected));
}

#define GROUPS(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(untouched_lines_travel_without_a_table)
{
    static const char *const sources[] = {"", "multiline: java", "redact: [nothing]"};
    for (size_t i = 0; i < LENGTH_OF(sources); i++) {
        AUTO_CUTTING cutting =
            cut_flushed(sources[i], 0, SPAN("one\r\n\0\0two\nthree"), (struct flush_at){0});
        assert_events(&cutting, "<one><two><three>");
        assert_int_equal(cutting.events.items[1].offset, 7);
        assert_int_equal(cutting.tables, 0);
    }
}

TEST(the_rest_of_a_flushed_line_is_flagged)
{
    expect_flushed("", "one\ntw", CUT_FLUSH_ALL, "o\nthree\n", "<one><tw>P<o><three>");
    expect_flushed("", "one\ntwo", CUT_FLUSH_ALL, "\r\nthree\n", "<one><two><three>");
    expect_flushed("", "one\ntw", CUT_FLUSH_GROUPS, "o\n", "<one><two>");
    expect_flushed("multiline: indented", "a\n b\n", CUT_FLUSH_GROUPS, " c\nd\n", "<a\n b>P< c><d>");
}

TEST(long_events_are_cut_between_characters_and_lines)
{
    expect("", 8, SPAN("12345678\r\n1234567é漢字x\nend\n"), "<12345678>S<1234567>S<é漢字>S<x><end>");
    expect("multiline: indented", 8, SPAN("abc\n de\n fg\nh\n"), "S<abc\n de>S< fg><h>");
}

TEST(java_traces_join_their_log_line)
{
    expect_groups("multiline: java",
                  GROUPS("2027-01-02 10:00:00,123 INFO  [main] c.e.App: started",
                         "2027-01-02 10:00:01,456 ERROR [http-1] c.e.Orders: cannot save\n"
                         "org.example.dao.DataAccessException: could not execute\n"
                         "\tat org.example.dao.Orders.save(Orders.java:42) ~[app.jar:1.0]\n"
                         "\tSuppressed: java.io.IOException: closed\n"
                         "\t\tat java.base/java.io.Writer.close(Writer.java:7)\n"
                         "Caused by: java.sql.SQLException: timeout\n"
                         "\t... 12 more",
                         "java.lang.NullPointerException\n\tat a.B.c(B.java:1)",
                         "Exception in thread \"main\" java.lang.OutOfMemoryError: Java heap space\n"
                         "\tat a.B.main(B.java:9)",
                         "Error: this line is no trace", "INFO: nor is this"));
}

TEST(python_tracebacks_join_with_their_chains)
{
    expect_groups("multiline: python",
                  GROUPS("INFO:root:started",
                         "ERROR:root:request failed\n"
                         "Traceback (most recent call last):\n"
                         "  File \"app.py\", line 3, in get\n    return cache[key]\n           ~~~~~^^^^^\n"
                         "KeyError: 'a'\n\n"
                         "During handling of the above exception, another exception occurred:\n\n"
                         "Traceback (most recent call last):\n  File \"app.py\", line 5, in get\n"
                         "requests.exceptions.Timeout",
                         "Traceback (most recent call last):\n  File \"b.py\", line 1\nKeyboardInterrupt",
                         "INFO:root:stopped"));
}

TEST(go_panics_join_their_goroutines)
{
    expect_groups(
        "multiline: go",
        GROUPS("2027/01/02 10:00:00 listening (tcp)",
               "2027/01/02 10:00:01 http: panic serving 10.0.0.1:5: boom\ngoroutine 7 [running]:\n"
               "net/http.(*conn).serve.func1()\n\t/go/src/net/http/server.go:1850 +0xbf\n"
               "created by net/http.(*Server).Serve in goroutine 1\n\t/go/src/net/http/server.go:3 +0x4",
               "panic: runtime error: invalid memory address or nil pointer dereference\n"
               "[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x47e4a2]\n\n"
               "goroutine 1 [running]:\nmain.run({0x0, 0x0})\n\t/app/main.go:8 +0x2\nexit status 2",
               "2027/01/02 10:00:05 listening (tcp)"));
}

TEST(own_patterns_join_lines)
{
    expect_groups("multiline: {start: '^\\d'}", GROUPS("before", "1 a\nb\n\nc", "2 d"));
    expect_groups("multiline: {continuation: '^>'}", GROUPS("a\n> b", "c"));
    expect("multiline: indented", 0, SPAN("a\r\n b\r\n\r\n\r\nc\r\n"), "<a\n b><c>");
}

TEST(container_fragments_join_for_each_stream)
{
    expect(
        "container: true", 0,
        SPAN(CRI "stdout P caf\xc3\n" CRI "stderr F oops\n" CRI "stdout F \xa9\n" CRI "stdout F \nnoise\n"),
        "E<oops>O<café>N<noise>");
    expect("container: true", 0,
           SPAN(DOCKER("a \\\"b", "stdout") DOCKER("\\u003c\\r\\n", "stderr") DOCKER("\\\"\\n", "stdout")),
           "E<<>O<a \"b\">");
    expect(
        "{container: true, multiline: indented}", 0,
        SPAN(CRI "stderr F a\n" CRI "stdout F b\n" CRI "stderr P \t\n" CRI "stderr F c\n" CRI "stdout F d\n"),
        "O<b>E<a\n\tc>O<d>");
}

TEST(the_position_stays_at_an_open_fragment)
{
    struct test_source *source = load_source("container: true");
    struct span stream = SPAN(CRI "stdout P half\n" CRI "stderr F whole\n");
    AUTO_CUTTING cutting =
        cut_stream(source->cut.cutter, stream, &(struct flush_at){stream.len, CUT_WAIT}, 1, NULL);
    assert_events(&cutting, "E<whole>");
    assert_int_equal(cutting.at.resume, 0);
    assert_int_equal(cutting.events.items[0].time_ns, 1798900511123456789);
    cut_up_to(source->cut.cutter, stream, stream.len, CUT_FLUSH_ALL, &cutting);
    assert_events(&cutting, "E<whole>PO<half>");
    assert_int_equal(cutting.at.covered, stream.len);
    conf_free(source);
}

TEST(a_line_goes_on_from_the_file_before)
{
    struct test_source *source = load_source("container: true");
    struct cutter *cutter = source->cut.cutter;
    struct span stream = SPAN(CRI "stdout F whole\n" CRI "stderr F rest\n");
    AUTO_CUTTING cutting = {.at = cut_carry_on(cutter, cut_begin(cutter, stream),
                                               SPAN("ut F a\n" CRI "stderr P b\n" CRI "stdout F c\n"))};
    cut_up_to(cutter, stream, stream.len, CUT_WAIT, &cutting);
    assert_events(&cutting, "O<whole>PE<rest>");
    conf_free(source);
}

TEST(marks_choose_the_encoding_and_count_in_offsets)
{
    AUTO_CUTTING cutting =
        cut_flushed("encoding: GBK", 0, SPAN("\xef\xbb\xbf{\"é\":1}\n"), (struct flush_at){0});
    assert_events(&cutting, "<{\"é\":1}>");
    assert_int_equal(cutting.events.items[0].offset, 3);
    /* U+0A05 U+0100 hold the bytes of a newline across their border. */
    expect("", 0, SPAN("\xff\xfe\x05\n\0\x01\r\0\n\0z\0"), "<ਅĀ><z>");
    expect("", 0, SPAN("\xfe\xff\0z\0\n\xd8\x3d\xde\0"), "<z><😀>");
    expect("", 0, SPAN("\xff\xfe\0\0z\0\0\0\n\0\0\0"), "<z>");
    expect("", 0, SPAN("\0\0\xfe\xff\0\0\0z\0\0\0\n"), "<z>");
}

TEST(named_encodings_become_utf8_and_bad_bytes_show)
{
    expect("encoding: GBK", 0, SPAN("\xd6\xd0\xce\xc4\r\nx\xff\n"), "<中文>B<x\\xFF>");
    expect("encoding: latin1", 0, SPAN("caf\xe9\nplain\n"), "<café><plain>");
    expect("encoding: IBM037", 0, SPAN("\xc1\x25\xc2\x25"), "<A><B>");
    expect("encoding: ISO-2022-JP", 0, SPAN("\x1b$B$\"\x1b(B\nb\n"), "<あ><b>");
    expect("encoding: UTF-16LE", 0, SPAN("z\0\0\xd8y\0\n\0x"), "B<z\\x00\\xD8y>B<\\x78>");
}

TEST(filters_judge_whole_events)
{
    expect("{include_lines: [a, b], exclude_lines: [x]}", 0, SPAN("a\nc\nbx\nb\n"), "<a><b>");
    expect("{multiline: indented, include_lines: [why]}", 0, SPAN("a\n why\nb\n c\n"), "<a\n why>");
    expect("exclude_lines: [^DEBUG]", 8, SPAN("DEBUG 1234567890\nINFO 123DEBUG\n"), "S<INFO 123>S<DEBUG>");
}

TEST(secrets_are_replaced_wherever_they_are_cut)
{
    expect("redact: ['pw=\\K\\S+', '\\d{4}']", 0, SPAN("pw=x12345y 1234 ok\n"),
           "R<pw=[REDACTED] [REDACTED] ok>");
    expect("redact: ['(?<=pw=)\\S+']", 8, SPAN("123456pw=abc d\n"), "S<123456pw>SR<[REDACTED] d>");
    expect("redact: ['<[^>]*>']", 8, SPAN("a <45678901234567890123> b\nc\n"),
           "SR<a [REDACTED]>SW<[WITHHELD]>SW<[WITHHELD]>SW<[WITHHELD]><c>");
    expect_flushed("redact: ['pw=\\K\\S+']", "a p", CUT_FLUSH_ALL, "w=b\nc\n", "<a p>PW<[WITHHELD]><c>");
    expect_flushed("redact: ['pw=\\K\\S+']", "a b", CUT_FLUSH_ALL, "c\n", "<a b>P<c>");
}

TEST(a_pattern_that_gives_up_loses_no_line_and_leaks_none)
{
#define HARD "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"
    expect("include_lines: ['^(a+)+$']", 0, SPAN(HARD "\nb\n"), "L<" HARD ">");
    expect("exclude_lines: ['^(a+)+$']", 0, SPAN(HARD "\nb\n"), "L<" HARD "><b>");
    expect("multiline: {continuation: '^(a+)+$'}", 0, SPAN("b\n" HARD "\n"), "<b>L<" HARD ">");
    expect("redact: ['^(a+)+$']", 0, SPAN(HARD "\nb\n"), "LW<[WITHHELD]><b>");
}

TEST(blocks_fit_a_kafka_record_however_the_text_grows)
{
    static const char *const sources[] = {"max_event_size: 768KiB", "{max_event_size: 768KiB, redact: [.]}",
                                          "encoding: ascii"};
    AUTO_BUF stream = {0};
    for (size_t len = 20 * KIB; len < 2 * MIB; len *= 3) {
        memset(buf_reserve(&stream, len), 0xe9, len);
        stream.len += len;
        for (int i = 0; i < 20000; i++)
            buf_add(&stream, SPAN("\nx"));
    }
    for (size_t i = 0; i < LENGTH_OF(sources); i++) {
        AUTO_CUTTING cutting = cut_flushed(sources[i], 0, buf_span(&stream), (struct flush_at){0});
        assert_in_range(cutting.largest_block, 500 * KIB, 900 * 1000);
    }
}

static void expect_fields(const char *path, const char *expected)
{
    struct field fields[CONTAINER_FIELDS_MAX];
    AUTO_BUF shown = {0};
    for (size_t i = 0, count = container_path_fields(path, fields); i < count; i++)
        buf_printf(&shown, "%.*s=%.*s ", SPAN_ARG(fields[i].name), SPAN_ARG(fields[i].value));
    assert_string_equal(buf_text(&shown), expected);
}

TEST(paths_name_pod_and_container)
{
    expect_fields("/host/var/log/pods/shop_web-5d_1f-2a/nginx/0.log.20270102-101010.gz",
                  "kubernetes.namespace=shop kubernetes.pod.name=web-5d kubernetes.pod.uid=1f-2a "
                  "kubernetes.container.name=nginx ");
    expect_fields("/var/log/containers/web-5d_shop_side-car-" ID ".log",
                  "kubernetes.namespace=shop kubernetes.pod.name=web-5d kubernetes.container.name=side-car "
                  "container.id=" ID " ");
    expect_fields("/data/docker/containers/" ID "/" ID "-json.log.1", "container.id=" ID " ");
    expect_fields("/srv/a_b_c/d/app-1.log", "");
    expect_fields("0.log", "");
}

TEST(bad_settings_are_refused_with_the_cause)
{
    static const char *const cases[][2] = {
        {"encoding: klingon", "no encoding known"},
        {"encoding: GBK//IGNORE", "no encoding known"},
        {"redact: ['(']", "missing closing parenthesis"},
        {"multiline: {start: '['}", "multiline.start"},
        {"multiline: {preset: java, start: a}", "not both"},
        {"{container: true, max_event_size: 1KiB}", "at least 16KiB"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        AUTO_BUF error = {0};
        assert_null(conf_load_text(&test_source_table, "source", span_of(cases[i][0]), &error));
        if (!strstr(buf_text(&error), cases[i][1]))
            fail_msg("%s", buf_text(&error));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untouched_lines_travel_without_a_table),
        cmocka_unit_test(the_rest_of_a_flushed_line_is_flagged),
        cmocka_unit_test(long_events_are_cut_between_characters_and_lines),
        cmocka_unit_test(java_traces_join_their_log_line),
        cmocka_unit_test(python_tracebacks_join_with_their_chains),
        cmocka_unit_test(go_panics_join_their_goroutines),
        cmocka_unit_test(own_patterns_join_lines),
        cmocka_unit_test(container_fragments_join_for_each_stream),
        cmocka_unit_test(the_position_stays_at_an_open_fragment),
        cmocka_unit_test(a_line_goes_on_from_the_file_before),
        cmocka_unit_test(marks_choose_the_encoding_and_count_in_offsets),
        cmocka_unit_test(named_encodings_become_utf8_and_bad_bytes_show),
        cmocka_unit_test(filters_judge_whole_events),
        cmocka_unit_test(secrets_are_replaced_wherever_they_are_cut),
        cmocka_unit_test(a_pattern_that_gives_up_loses_no_line_and_leaks_none),
        cmocka_unit_test(blocks_fit_a_kafka_record_however_the_text_grows),
        cmocka_unit_test(paths_name_pod_and_container),
        cmocka_unit_test(bad_settings_are_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

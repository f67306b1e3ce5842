/* The escaper, the JSON scanner, timestamps and patterns. */
#include "common/clock.h"
#include "common/escape.h"
#include "common/json.h"
#include "common/pattern.h"
#include "common/scan.h"
#include "common/timestamp.h"
#include "common/vectors.h"
#include "tests/fuzz/oracles.h"
#include "tests/unit/testing.h"

#include <time.h>

#define SEED 20270102

static void assert_escapes_as_the_oracle_does(struct span given)
{
    AUTO_FREE char *copy = memcpy(xmalloc(given.len + !given.len), given.data, given.len);
    struct span text = {copy, given.len};
    AUTO_BUF expected = {0};
    oracle_escape(&expected, text);
    for (int portable = 0; portable < 2; portable++) {
        AUTO_BUF actual = {0};
        vectors_forbidden = portable;
        assert_int_equal(escape_json(&actual, text), oracle_is_utf8(text));
        assert_int_equal(utf8_valid(text), oracle_is_utf8(text));
        assert_string_equal(buf_text(&actual), buf_text(&expected));
    }
    vectors_forbidden = false;
}

TEST(vector_and_portable_escaping_equal_the_plain_version)
{
    static const char *const pieces[] = {"\"",   "\\", "\n", "\x1f", " ",    "#",    "]",
                                         "\x7f", "é",  "€",  "😀",    "\xff", "\x80", "\xe2\x82"};
    unsigned seed = SEED;
    print_message("seed %u\n", seed);
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF text = {0};
        int rarity = 1 << rand_r(&seed) % 7, kinds = round % 4 ? 11 : (int)LENGTH_OF(pieces);
        for (int left = rand_r(&seed) % 150; left; left--)
            buf_add(&text, rand_r(&seed) % rarity ? SPAN("a") : span_of(pieces[rand_r(&seed) % kinds]));
        assert_escapes_as_the_oracle_does(buf_span(&text));
    }
}

TEST(every_lead_and_second_byte_is_judged_rightly_at_the_edges_of_vectors)
{
    static const size_t places[] = {0, 29, 31, 62, 66, 67, 68};
    char text[70];
    for (unsigned pair = 0x8000; pair <= 0xffff; pair++) {
        for (size_t i = 0; i < 3 * LENGTH_OF(places); i++) {
            char bytes[] = {(char)(pair >> 8), (char)pair, '\x80', '\xbf'};
            size_t at = places[i / 3];
            memset(text, 'a', sizeof text);
            memcpy(text + at, bytes, MIN(2 + i % 3, sizeof text - at));
            struct span whole = {text, sizeof text};
            assert_int_equal(utf8_valid(whole), oracle_is_utf8(whole));
        }
    }
}

TEST(vector_searches_equal_the_plain_ones)
{
    static const char *const pieces[] = {"\"", "\\", "\x1f", "#", "\xff", "t\"", "bxxt\"", "beat", "beat\""};
    unsigned seed = SEED;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF drawn = {0};
        int rarity = 1 << rand_r(&seed) % 7;
        for (int left = 1 + rand_r(&seed) % 70; left; left--)
            buf_add(&drawn,
                    rand_r(&seed) % rarity ? SPAN("a") : span_of(pieces[rand_r(&seed) % LENGTH_OF(pieces)]));
        AUTO_FREE char *text = memcpy(xmalloc(drawn.len), buf_text(&drawn), drawn.len);
        const char *special = text, *end = text + drawn.len;
        while (special < end && !is_json_special(*special))
            special++;
        assert_ptr_equal(scan_to_json_special(text, end), special);
        assert_int_equal(scan_contains(span_between(text, end), SPAN("beat\"")),
                         strstr(buf_text(&drawn), "beat\"") != NULL);
    }
}

static void assert_decimal(uint64_t number)
{
    char ours[DECIMAL_MAX + 1], theirs[DECIMAL_MAX + 1];
    *put_decimal(ours, number) = '\0';
    snprintf(theirs, sizeof theirs, "%llu", (unsigned long long)number);
    assert_string_equal(ours, theirs);
}

TEST(numbers_of_every_length_are_written_as_libc_writes_them)
{
    for (uint64_t number = 0; number < 10000; number++)
        assert_decimal(number);
    uint64_t power = 1;
    for (int digits = 2; digits <= DECIMAL_MAX; digits++) {
        power *= 10;
        assert_decimal(power - 1);
        assert_decimal(power);
    }
    assert_decimal(UINT64_MAX);
}

TEST(the_scanner_refuses_what_lenient_parsers_take)
{
    static const char *const wrong[] = {"",           "007",   "1.",         "-.5",          "+1",
                                        "1e",         "NaN",   "true story", "2024-01-02 x", "[1,]",
                                        "{\"a\":1,}", "{a:1}", "\"\t\"",     "\"\\x41\"",    "\"\\uZZZZ\"",
                                        "\"open",     "{} {}", "\f1",        "[1}",          "nul"};
    struct json_value value;
    for (size_t i = 0; i < LENGTH_OF(wrong); i++)
        assert_false(json_parse(span_of(wrong[i]), &value));
    AUTO_BUF deep = {0};
    for (int i = 0; i < 1000000; i++)
        buf_add_char(&deep, '[');
    assert_false(json_parse(buf_span(&deep), &value));
}

TEST(values_are_found_as_their_original_bytes)
{
    struct span object = SPAN(
        "{\"a\":1, \"a.b\":1700000000123456789, \"c\":{\"d.e\":\"\\u00e9\\ud83d\\ude00\\ud800\\u0000\\n\"}}");
    struct json_value value;
    assert_true(json_find(object, SPAN("a.b"), &value) && span_equal(value.raw, SPAN("1700000000123456789")));
    assert_false(json_find(object, SPAN("c.d"), &value));
    assert_true(json_find(object, SPAN("c.d.e"), &value));
    AUTO_BUF text = {0};
    json_unescape(&text, &value);
    assert_true(span_equal(buf_span(&text), SPAN("é😀\xef\xbf\xbd\0\n")));
}

TEST(every_day_is_written_as_libc_writes_it_and_read_back)
{
    for (time_t seconds = -9000000000; seconds < 9000000000; seconds += SECONDS_PER_DAY - 1) {
        char ours[TIMESTAMP_LEN_MAX + 1] = "", theirs[64];
        struct tm tm;
        int64_t time_ns = seconds * NS_PER_SECOND + 120034000, again;
        timestamp_format(time_ns, ours);
        strftime(theirs, sizeof theirs, "%FT%T.120034Z", gmtime_r(&seconds, &tm));
        assert_string_equal(ours, theirs);
        assert_true(timestamp_parse(span_of(ours), &again) && again == time_ns);
    }
}

TEST(stamps_that_name_no_instant_are_refused)
{
    static const char *const wrong[] = {
        "2027-02-29T00:00:00Z", "2100-02-29T00:00:00Z",  "2027-13-01T00:00:00Z", "2027-01-02T24:00:00Z",
        "2027-01-02T14:35:11",  "2027-01-02T14:35:11Zx", "0001-01-01T00:00:00Z", "2027-01-02T14:35:11+25:00"};
    int64_t time_ns;
    for (size_t i = 0; i < LENGTH_OF(wrong); i++)
        assert_false(timestamp_parse(span_of(wrong[i]), &time_ns));
}

/* Returns the outcome, and in `found` all matches, each in brackets. */
static enum match match_all(const char *source, struct span text, struct buf *found)
{
    struct pattern *pattern = pattern_compile(source, found);
    struct matcher *matcher = matcher_new();
    assert_non_null(pattern);
    found->len = 0;
    enum match match = pattern_match(pattern, matcher, text);
    for (; match == MATCH_FOUND; match = matcher_next(matcher))
        buf_printf(found, "[%.*s]", SPAN_ARG(matcher_group(matcher, 0)));
    matcher_free(matcher);
    pattern_free(pattern);
    return match;
}

TEST(patterns_match_characters_in_utf8_and_bytes_elsewhere)
{
    static const char *const cases[][3] = {{"k=.", "k=é k=€", "[k=é][k=€]"},
                                           {"k=\\S+", "k=a\xffz end", "[k=a\xffz]"},
                                           {"ä?b", "b äb", "[b][äb]"},
                                           {"[äö]+", "\xff öä", "[öä]"}};
    AUTO_BUF found = {0};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        assert_int_equal(match_all(cases[i][0], span_of(cases[i][1]), &found), MATCH_NONE);
        assert_string_equal(buf_text(&found), cases[i][2]);
    }
}

TEST(runaway_patterns_give_up_and_fair_ones_finish_on_long_lines)
{
    AUTO_BUF line = {0};
    AUTO_BUF found = {0};
    assert_int_equal(match_all("^(a+)+$", SPAN("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"), &found),
                     MATCH_GAVE_UP);
    for (int i = 0; i < 256 * KIB; i++)
        buf_add(&line, SPAN("ab"));
    buf_add(&line, SPAN(" key=1;"));
    assert_int_equal(match_all("(?:a|b)[ab]*[;=]", buf_span(&line), &found), MATCH_GAVE_UP);
    assert_int_equal(match_all("(?:key|token)=\\d", buf_span(&line), &found), MATCH_NONE);
    assert_string_equal(buf_text(&found), "[key=1]");
    assert_int_equal(match_all("^.*? \\Kkey", buf_span(&line), &found), MATCH_NONE);
    assert_string_equal(buf_text(&found), "[key]");
    assert_int_equal(match_all("\\w+=\\d", span_after(buf_span(&line), line.len - 30000), &found),
                     MATCH_NONE);
    assert_string_equal(buf_text(&found), "[key=1]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_and_portable_escaping_equal_the_plain_version),
        cmocka_unit_test(every_lead_and_second_byte_is_judged_rightly_at_the_edges_of_vectors),
        cmocka_unit_test(vector_searches_equal_the_plain_ones),
        cmocka_unit_test(numbers_of_every_length_are_written_as_libc_writes_them),
        cmocka_unit_test(the_scanner_refuses_what_lenient_parsers_take),
        cmocka_unit_test(values_are_found_as_their_original_bytes),
        cmocka_unit_test(every_day_is_written_as_libc_writes_it_and_read_back),
        cmocka_unit_test(stamps_that_name_no_instant_are_refused),
        cmocka_unit_test(patterns_match_characters_in_utf8_and_bytes_elsewhere),
        cmocka_unit_test(runaway_patterns_give_up_and_fair_ones_finish_on_long_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

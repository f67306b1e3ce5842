/* The config loader, on a table of its own. */
#include "common/clock.h"
#include "conf/conf.h"
#include "tests/unit/testing.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SECRET "hunter2"
#define AUTO_SETTINGS CLEANUP(settings_free) struct settings

struct server {
    const char *url;
    const char *password;
    struct conf_pairs properties;
};

struct job {
    const char *name;
    struct conf_list paths;
};

struct settings {
    struct server server;
    CONF_SECTIONS_OF(struct job) jobs;
    int64_t timeout;
    int64_t limit;
    int64_t lanes;
    bool verify;
    int speed;
};

static bool check_job(void *section, struct conf_check *check)
{
    return strcmp(((struct job *)section)->name, "all") != 0 || conf_refuse(check, "name", "it is taken");
}

static const struct conf_table server_table =
    CONF_TABLE(struct server, NULL,
               {"url", CONF_AT(struct server, url, CONF_STRING), .fallback = "local", .shorthand = true},
               {"password", CONF_AT(struct server, password, CONF_SECRET)},
               {"properties", CONF_AT(struct server, properties, CONF_PAIRS)});

static const struct conf_table job_table =
    CONF_TABLE(struct job, check_job, {"name", CONF_AT(struct job, name, CONF_STRING), .required = true},
               {"paths", CONF_AT(struct job, paths, CONF_LIST)});

#define AT(member, type) CONF_AT(struct settings, member, type)
static const struct conf_table table =
    CONF_TABLE(struct settings, NULL, {"server", AT(server, CONF_SECTION), .table = &server_table},
               {"jobs", AT(jobs, CONF_SECTIONS), .table = &job_table},
               {"timeout", AT(timeout, CONF_DURATION), .fallback = "30s"}, {"limit", AT(limit, CONF_SIZE)},
               {"lanes", AT(lanes, CONF_INT), .fallback = "1", .min = 1, .max = 64},
               {"verify", AT(verify, CONF_BOOL), .fallback = "true"},
               {"speed", AT(speed, CONF_CHOICE), .choices = CONF_CHOICES("slow", "fast")});

static void settings_free(struct settings **settings)
{
    conf_free(*settings);
}

static struct settings *load(struct span yaml)
{
    AUTO_BUF error = {0};
    struct settings *settings = conf_load_text(&table, "a.yaml", yaml, &error);
    assert_string_equal(buf_text(&error), "");
    return allocated(settings);
}

static void assert_refused(const char *yaml, const char *expected)
{
    AUTO_BUF error = {0};
    assert_null(conf_load_text(&table, "a.yaml", span_of(yaml), &error));
    if (!strstr(buf_text(&error), expected) || strstr(buf_text(&error), SECRET))
        fail_msg("for\n%.200s\nit says: %s", yaml, buf_text(&error));
}

TEST(absent_and_empty_keys_take_their_defaults)
{
    static const char *const texts[] = {"", "# nothing\n", "---\n", "server:\njobs: []\ntimeout: ~\n"};
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        AUTO_SETTINGS *settings = load(span_of(texts[i]));
        assert_string_equal(settings->server.url, "local");
        assert_true(settings->timeout == 30 * SECONDS && settings->verify && !settings->jobs.count);
    }
}

TEST(values_take_units_and_short_forms)
{
    AUTO_SETTINGS *settings =
        load(SPAN("server: remote\ntimeout: 1h 30m\nlimit: 1.5 MiB\nverify: No\n"
                  "speed: FAST\njobs: [{name: a, paths: /one}, {name: b, paths: [x, y]}]"));
    assert_string_equal(settings->server.url, "remote");
    assert_int_equal(settings->timeout, 90 * MINUTES);
    assert_int_equal(settings->limit, 1536 * KIB);
    assert_true(!settings->verify && settings->speed == 1 && settings->jobs.count == 2);
    assert_string_equal(settings->jobs.items[0].paths.items[0], "/one");
    assert_string_equal(settings->jobs.items[1].paths.items[1], "y");
}

TEST(nested_pairs_are_joined_with_dots)
{
    AUTO_SETTINGS *settings = load(SPAN("server: {properties: {linger: {ms: 5}}}"));
    assert_string_equal(settings->server.properties.items[0].name, "linger.ms");
    assert_refused("server: {properties: {linger: {ms: 5}, linger.ms: 6}}", "'linger.ms' is given twice");
}

TEST(a_file_as_windows_saves_it_reads_like_a_clean_one)
{
    const struct span texts[] = {
        SPAN("\xef\xbb\xbfserver:\r\n\r\n  url: é \r\nlanes: 2\r\n"),
        SPAN("\xff\xfes\0e\0r\0v\0e\0r\0:\0 \0\xe9\0\r\0\n\0l\0a\0n\0e\0s\0:\0 \0"
             "2\0"),
    };
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        AUTO_SETTINGS *settings = load(texts[i]);
        assert_string_equal(settings->server.url, "é");
        assert_int_equal(settings->lanes, 2);
    }
    assert_refused("\xef\xbb\xbf# one\r\n\r\nlanes: x\r\n", "a.yaml:3: lanes: 'x' is not a whole number");
    assert_refused("lanes: 2\nserver: caf\xe9 noir\n",
                   "a.yaml:2: invalid trailing UTF-8 octet; save the file as");
}

TEST(an_unknown_key_is_named_with_its_line_and_the_nearest)
{
    assert_refused("lanes: 2\ntimeuot: 1s\n", "a.yaml:2: unknown key 'timeuot'; did you mean 'timeout'?");
    assert_refused("jobs:\n- name: a\n  Path: x\n",
                   "a.yaml:3: jobs: unknown key 'Path'; did you mean 'paths'?");
    assert_refused("ti: 1s\n", "a.yaml:1: unknown key 'ti'; did you mean 'timeout'?");
    assert_refused("server:\nurl: x\n", "a.yaml:2: unknown key 'url'; did you mean 'server.url'?");
}

TEST(a_bad_value_is_named_with_its_line_and_cause)
{
    assert_refused("\ntimeout: 30\n", "a.yaml:2: timeout: '30' is not a duration");
    assert_refused("timeout: -1s", "is not a duration");
    assert_refused("timeout: 99999999999999999999d", "is not a duration");
    assert_refused("limit: 1,5MB", "is not a size");
    assert_refused("limit: 0x10", "is not a size");
    assert_refused("lanes: 0", "the least is 1");
    assert_refused("lanes: 65", "the most is 64");
    assert_refused("verify: maybe", "neither true nor false");
    assert_refused("speed: quick", "not one of: slow, fast");
    assert_refused("lanes: [1]", "expected a single value");
    assert_refused("lanes: 1\nlanes: 2\n", "a.yaml:2: 'lanes' is given twice");
    assert_refused("jobs:\n- name: a\n- paths: x\n", "a.yaml:3: jobs.name: this key is required");
    assert_refused("jobs:\n- paths: x\n  name: all\n", "a.yaml:3: jobs.name: it is taken");
}

TEST(syntax_errors_say_what_to_do)
{
    assert_refused("lanes:\u00a01\nverify: no\n", "no-break spaces");
    assert_refused("server:\n\u00a0\u00a0url: x\n", "a.yaml:2: unknown key; the file has no-break spaces");
    assert_refused("server:\n\turl: x\n", "indent with spaces");
    assert_refused("jobs: [{name: a, paths: *.log}]", "put values that start with * in quotes");
    assert_refused("server: \"\\d+\"", "single quotes");
    assert_refused("lanes: 1\n---\nlanes: 2\n", "a.yaml:3: a second YAML document");
}

TEST(configs_that_would_take_forever_are_refused)
{
    AUTO_BUF yaml = {0};
    for (int i = 0; i < 100000; i++)
        buf_add_char(&yaml, '[');
    assert_refused(buf_text(&yaml), "nested more than");
    assert_refused("server: {properties: &a {b: *a}}", "nested at most");
    yaml.len = 0;
    buf_add(&yaml, SPAN("jobs: [&job {name: a, paths: [x"));
    for (int i = 0; i < 2000; i++)
        buf_add(&yaml, i < 1000 ? SPAN(", x") : i == 1000 ? SPAN("]}") : SPAN(", *job"));
    buf_add_char(&yaml, ']');
    assert_refused(buf_text(&yaml), "too many values");
}

TEST(the_environment_fills_values_and_is_never_parsed)
{
    setenv("CONF_TEST", "a: [${b}", 1);
    AUTO_SETTINGS *settings = load(SPAN("server: ${CONF_TEST}|${CONF_UNSET:-else}|$${CONF_TEST}|${1}|$x"));
    assert_string_equal(settings->server.url, "a: [${b}|else|${CONF_TEST}|${1}|$x");
    assert_refused("\nserver: ${CONF_UNSET}", "a.yaml:2: server.url: the environment variable CONF_UNSET is");
}

TEST(a_secret_comes_from_a_file_without_its_mark_and_line_end)
{
    int fd = memfd_create("secret", MFD_CLOEXEC);
    dprintf(fd, "\xef\xbb\xbf" SECRET "\r\n");
    AUTO_FREE char *yaml = xasprintf("server: {password_file: /proc/self/fd/%d}", fd);
    AUTO_SETTINGS *settings = load(span_of(yaml));
    assert_string_equal(settings->server.password, SECRET);
    close(fd);
    assert_refused(yaml, "server.password: cannot read /proc/self/fd/");
}

TEST(no_error_shows_a_secret)
{
    assert_refused("server: {password: " SECRET ", password_file: /x}", "not both");
    assert_refused("server: {password:" SECRET "}", "a.yaml:1: ");
    assert_refused("server: {password=" SECRET "}", "a.yaml:1: ");
    assert_refused("server: {password " SECRET "}", "a.yaml:1: ");
    assert_refused("server: {password: one," SECRET "}", "a.yaml:1: ");
    assert_refused("server: {password: [" SECRET "]}", "expected a single value");
    assert_refused("server: {password: *" SECRET "}", "in quotes");
    assert_refused("server: {password: \"" SECRET "\\q\"}", "a.yaml:1: ");
    assert_refused("server: {pasword: " SECRET "}", "did you mean 'password'");
    assert_refused("server: {properties: {key: " SECRET ", key: " SECRET "}}", "given twice");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(absent_and_empty_keys_take_their_defaults),
        cmocka_unit_test(values_take_units_and_short_forms),
        cmocka_unit_test(nested_pairs_are_joined_with_dots),
        cmocka_unit_test(a_file_as_windows_saves_it_reads_like_a_clean_one),
        cmocka_unit_test(an_unknown_key_is_named_with_its_line_and_the_nearest),
        cmocka_unit_test(a_bad_value_is_named_with_its_line_and_cause),
        cmocka_unit_test(syntax_errors_say_what_to_do),
        cmocka_unit_test(configs_that_would_take_forever_are_refused),
        cmocka_unit_test(the_environment_fills_values_and_is_never_parsed),
        cmocka_unit_test(a_secret_comes_from_a_file_without_its_mark_and_line_end),
        cmocka_unit_test(no_error_shows_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

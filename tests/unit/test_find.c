/* Patterns, rotated names, links and logrotate's config. */
#include "agent/find/glob.h"
#include "agent/find/lineage.h"
#include "agent/find/links.h"
#include "agent/find/logrotate.h"
#include "tests/unit/testing.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define BOTH (GLOB_WANTED | GLOB_LEADS_ON)
#define A_USER 4321

TEST(patterns_say_what_is_followed_and_what_is_walked)
{
    static const struct {
        const char *pattern;
        const char *path;
        unsigned expected;
    } cases[] = {
        {"/var/log", "/var/log/a/b.log", BOTH},
        {"/var/log", "/var", GLOB_LEADS_ON},
        {"/var/log", "/var/logs/a.log", 0},
        {"/var//./log/", "/var/log/a.log", BOTH},
        {"/", "/a.log", BOTH},
        {"/var/*.log", "/var/a.log", GLOB_WANTED},
        {"/var/*.log", "/var/.a.log", GLOB_WANTED},
        {"/var/*.log", "/var/a.log.1", 0},
        {"/var/*.log", "/var/a.log/b.log", 0},
        {"/var/*/logs", "/var/app/logs/x/a.log", BOTH},
        {"/var/*/", "/var/app/x/a.log", BOTH},
        {"/var/*/?.log", "/var/app", GLOB_LEADS_ON},
        {"/var/[!a-c].log", "/var/b.log", 0},
        {"/var/[1].log", "/var/[1].log", GLOB_WANTED},
        {"/var/**/*.log", "/var/a.log", BOTH},
        {"/var/**/*.log", "/var/x/y/z/a.log", BOTH},
        {"/var/**/*.log", "/var/x/a.txt", GLOB_LEADS_ON},
        {"/var/**", "/var/x/y", BOTH},
        {"/var/**/x/**/*.log", "/var/a/x/b/c.log", BOTH},
        {"/var/**/x/**/*.log", "/var/a/y/b/c.log", GLOB_LEADS_ON},
        {"/var/?.log", "/var/é.log", GLOB_WANTED},
        {"/var/*.log", "/var/\xff.log", GLOB_WANTED},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        if (glob_match(cases[i].pattern, cases[i].path) != cases[i].expected)
            fail_msg("%s on %s gives %u", cases[i].pattern, cases[i].path,
                     glob_match(cases[i].pattern, cases[i].path));
}

/* With backtracking, this would not end. */
TEST(many_double_stars_on_a_deep_path_finish)
{
    AUTO_BUF pattern = {0};
    AUTO_BUF path = {0};
    for (int i = 0; i < 30; i++) {
        buf_add(&pattern, SPAN("/**/a"));
        buf_add(&path, SPAN("/a/a/a"));
    }
    buf_add(&pattern, SPAN("/*.log"));
    assert_int_equal(glob_match(buf_text(&pattern), buf_text(&path)), GLOB_LEADS_ON);
    buf_add(&path, SPAN("/b.log"));
    assert_int_equal(glob_match(buf_text(&pattern), buf_text(&path)), BOTH);
}

TEST(the_root_ends_before_the_first_wildcard)
{
    static const char *const cases[][2] = {
        {"/var/log/app*/x.log", "/var/log"}, {"/var//./log/", "/var/log"}, {"/**/a.log", ""}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        AUTO_FREE char *root = glob_root(cases[i][0]);
        assert_string_equal(root, cases[i][1]);
    }
}

static unsigned selected(const char *pattern, const char *exclude, const char *path)
{
    return glob_select(&(struct conf_list){&pattern, 1}, &(struct conf_list){&exclude, 1}, path);
}

TEST(excludes_take_names_below_the_root_and_whole_paths)
{
    assert_int_equal(selected("/var/log", "*.gz", "/var/log/x/a.gz"), 0);
    assert_int_equal(selected("/var/log", "debug", "/var/log/debug/a.log"), 0);
    assert_int_equal(selected("/var/log", "log", "/var/log/a.log"), BOTH);
    assert_int_equal(selected("/var/log", "x/*.log", "/var/log/y/x/a.log"), 0);
    assert_int_equal(selected("/var/log", "x/*.log", "/var/log/y/x"), BOTH);
    assert_int_equal(selected("/var/log", "/var/log/journal", "/var/log/journal/x/a"), 0);
    assert_int_equal(selected("/var/log", "/var/log/journal", "/var/log"), BOTH);
}

/* The earlier names, each uncertain one after a question mark. */
static void assert_lineage(const char *name, const char *expected)
{
    AUTO_BUF names = {0};
    for (struct lineage lineage = lineage_of(name); lineage_next(&lineage);)
        buf_printf(&names, "%s%s%s", names.len ? " " : "", lineage.certain ? "" : "?", lineage.name);
    assert_string_equal(buf_text(&names), expected);
    assert_int_equal(looks_rotated(name), names.len > 0);
}

TEST(rotated_names_lead_back_to_the_live_one)
{
    assert_lineage("a.log.2.gz", "a.log.2 a.log");
    assert_lineage("syslog.1", "syslog");
    assert_lineage("messages-20270102", "messages");
    assert_lineage("a.log.2027-01-02", "a.log.2027-01 a.log.2027 a.log");
    assert_lineage("0.log.20270102-150405.gz", "0.log.20270102-150405 0.log.20270102 0.log");
    assert_lineage("a.1.log.gz", "a.1.log a.log");
    assert_lineage("a-2027-01-02.log", "?a-2027-01.log ?a-2027.log a.log");
    assert_lineage("Xorg.log.old", "Xorg.log");
}

TEST(numbered_neighbours_are_not_taken_for_generations)
{
    assert_lineage("worker-1.log", "?worker.log");
    assert_lineage("worker_2", "?worker");
    static const char *const live[] = {"a.log", "0.log", "log4j", "1", ".1", ".gz", "a.", "a.T", ""};
    for (size_t i = 0; i < LENGTH_OF(live); i++)
        assert_lineage(live[i], "");
}

static int enter_scratch_folder(void **state)
{
    char name[] = "/tmp/logonce-links-XXXXXX";
    *state = mkdtemp(name) ? realpath(name, NULL) : NULL;
    return !*state || chdir(*state) || mkdir("real", 0700) || mknod("real/a.log", S_IFREG | 0600, 0) ||
           mkdir("real/inner", 0755) || symlink("real/inner", "inner") ||
           symlink("inner/../a.log", "relative") || symlink("relative", "chain") || symlink("loop", "loop") ||
           symlink("real/later.log", "dangling");
}

static int remove_scratch_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    return chdir("/") || remove_tree(folder);
}

static void assert_resolves(const char *folder, const char *name, const char *expected, mode_t type)
{
    AUTO_FREE char *real = NULL;
    struct reach reach = {0};
    struct file_stat stat;
    assert_int_equal(resolve_path(folder, name, &reach, &real, &stat), 0);
    assert_string_equal(real + strlen(folder), expected);
    assert_int_equal(stat.mode & S_IFMT, type);
    assert_int_equal(reach.user, 0);
}

TEST(links_resolve_as_the_kernel_would)
{
    assert_resolves(*state, "chain", "/real/a.log", S_IFREG);
    assert_resolves(*state, "./inner//..", "/real", S_IFDIR);
    assert_resolves(*state, "dangling", "/real/later.log", 0);
    char *real = NULL;
    struct file_stat stat;
    assert_int_equal(resolve_path(*state, "loop", &(struct reach){0}, &real, &stat), -ELOOP);
    assert_int_equal(resolve_path(*state, "dangling/x", &(struct reach){0}, &real, &stat), -ENOENT);
    assert_int_equal(resolve_path(*state, "chain/x", &(struct reach){0}, &real, &stat), -ENOTDIR);
    assert_null(real);
}

TEST(a_users_link_reaches_only_what_that_user_can_read)
{
    const struct file_stat private = {.mode = 0600};
    const struct file_stat public = {.mode = 0644};
    const struct file_stat own = {.mode = 0600, .owner = A_USER};
    assert_true(reach_allows((struct reach){0}, &private));
    struct reach reach = {.user = A_USER};
    reach_enter(&reach, &(struct file_stat){.mode = 0755});
    reach_enter(&reach, &(struct file_stat){.mode = 0700, .owner = A_USER});
    assert_false(reach_allows(reach, &private));
    assert_true(reach_allows(reach, &public));
    reach_enter(&reach, &(struct file_stat){.mode = 0750});
    assert_false(reach_allows(reach, &public));
    assert_true(reach_allows(reach, &own));
}

TEST(paths_are_cleaned_by_their_text)
{
    static const char *const cases[][2] = {{"/a//b/./../c/", "/a/c"}, {"/../..", "/"}, {"/a/..b", "/a/..b"}};
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        AUTO_FREE char *clean = path_clean(cases[i][0]);
        assert_string_equal(clean, cases[i][1]);
    }
}

static PRINTF_LIKE(2, 3) void write_file(const char *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    FILE *file = allocated(fopen(path, "w"));
    vfprintf(file, format, args);
    fclose(file);
    va_end(args);
}

TEST(each_olddir_is_read_from_logrotates_config_and_what_it_includes)
{
    const char *folder = *state;
    write_file("main",
               "weekly\n/early.log {\n}\nolddir = all\ncompresscmd /bin/xz\ninclude %s/real\n"
               "/late.log\n{\n}\n",
               folder);
    write_file("real/1",
               "\xef\xbb\xbf/a.log \"/b c/*.log\"\r\n# /commented.log\r\n  '/d'e\\ f ~/g {\r\n"
               "\tolddir /old \r\n\r\n\tpostrotate\r\n/bin/x {\r\n}\r\nolddir /no\r\n\tendscript\r\n}\r\n");
    write_file("real/2",
               "/none.log {\n#olddir /no\nnoolddir\n}\n/short.log { daily }\ninclude %s/real\n"
               "/unfinished.log {\nolddir ../up",
               folder);
    write_file("real/2.dpkg-old", "olddir former\n");
    write_file(
        "real/4",
        "/x/../flags.log { missingok # ${X}\ndaily olddir near\nprerotate\nendscript } /next.log {}\n");
    assert_int_equal(mkfifo("real/3", 0600), 0);
    CLEANUP(olddir_rules_free) olddir_rules rules = logrotate_read("main");
    AUTO_BUF shown = {0};
    VEC_FOREACH (rule, &rules)
        buf_printf(&shown, "%s>%s|", rule->pattern, rule->olddir);
    assert_string_equal(buf_text(&shown),
                        "/a.log>/old|/b c/*.log>/old|/de f>/old|/short.log>all|"
                        "/unfinished.log>../up|/flags.log>near|/next.log>all|/late.log>all|");
    assert_int_equal(logrotate_read("absent").count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_say_what_is_followed_and_what_is_walked),
        cmocka_unit_test(many_double_stars_on_a_deep_path_finish),
        cmocka_unit_test(the_root_ends_before_the_first_wildcard),
        cmocka_unit_test(excludes_take_names_below_the_root_and_whole_paths),
        cmocka_unit_test(rotated_names_lead_back_to_the_live_one),
        cmocka_unit_test(numbered_neighbours_are_not_taken_for_generations),
        cmocka_unit_test_setup_teardown(links_resolve_as_the_kernel_would, enter_scratch_folder,
                                        remove_scratch_folder),
        cmocka_unit_test(a_users_link_reaches_only_what_that_user_can_read),
        cmocka_unit_test(paths_are_cleaned_by_their_text),
        cmocka_unit_test_setup_teardown(each_olddir_is_read_from_logrotates_config_and_what_it_includes,
                                        enter_scratch_folder, remove_scratch_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

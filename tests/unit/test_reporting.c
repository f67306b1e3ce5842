/* Reports and metrics as text. */
#include "common/clock.h"
#include "common/metrics.h"
#include "common/table.h"
#include "tests/unit/testing.h"

COUNTER(plain, "test_plain_total", "A counter.");
GAUGE(waited, "test_waited_seconds", "A duration.");
GAUGE(by_name, "test_by_name", "Labelled.", "name", "part");
COUNTER(crowded, "test_crowded_total", "Too many labels.", "name");

static void write_sample(bool as_json, struct buf *out)
{
    struct report *report = report_new(as_json);
    report_fact(report, "running");
    report_bool(report, true);
    report_fact(report, "stalled_for");
    report_duration(report, 125 * SECONDS);
    report_table(report, "nothing", COLUMNS("a"));
    report_table(report, "files", COLUMNS("path", "bytes_behind", "why"));
    report_text(report, SPAN("日本.log"));
    report_size(report, 1536);
    report_none(report);
    report_text(report, SPAN("\033[2J\""));
    report_size(report, 7);
    report_text(report, SPAN(""));
    report_note(report, "Done.");
    report_finish(report, out);
}

TEST(a_table_is_aligned_and_safe_for_a_terminal)
{
    AUTO_BUF out = {0};
    write_sample(false, &out);
    assert_string_equal(buf_text(&out), "Running      yes\n"
                                        "Stalled for  2m05s\n"
                                        "\n"
                                        "PATH      BYTES BEHIND  WHY\n"
                                        "日本.log       1.5 KiB  -\n"
                                        "\\x1B[2J\"           7 B\n"
                                        "\n"
                                        "Done.\n");
}

TEST(the_same_report_is_one_json_object)
{
    AUTO_BUF out = {0};
    write_sample(true, &out);
    assert_string_equal(buf_text(&out), "{\"running\":true,\"stalled_for\":125.000,\"nothing\":[],\"files\":["
                                        "{\"path\":\"日本.log\",\"bytes_behind\":1536,\"why\":null},"
                                        "{\"path\":\"\\u001b[2J\\\"\",\"bytes_behind\":7,\"why\":\"\"}]}\n");
}

static bool rendered(const char *line)
{
    AUTO_BUF out = {0};
    metrics_render(&out);
    return strstr(buf_text(&out), line) != NULL;
}

TEST(metrics_are_printed_with_escaped_labels)
{
    metric_add(&plain, 3);
    metric_set(&waited, 1500);
    series_set(metric_series(&by_name, "a\"b\\\n", "1"), 9);
    assert_true(rendered("# TYPE test_plain_total counter\ntest_plain_total 3\n"));
    assert_true(rendered("\ntest_waited_seconds 1.500\n"));
    assert_true(rendered("\ntest_by_name{name=\"a\\\"b\\\\\\\\x0A\",part=\"1\"} 9\n"));
    metric_hide_series(&by_name);
    assert_false(rendered("\ntest_by_name{"));
}

TEST(labels_past_the_limit_share_one_series)
{
    for (int i = 0; i < METRIC_SERIES_MAX + 50; i++) {
        AUTO_FREE char *name = xasprintf("%d", i);
        series_add(metric_series(&crowded, name, NULL), 1);
    }
    assert_true(rendered("\ntest_crowded_total{name=\"other\"} 50\n"));
    assert_int_equal(crowded.labelled.count, METRIC_SERIES_MAX + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_is_aligned_and_safe_for_a_terminal),
        cmocka_unit_test(the_same_report_is_one_json_object),
        cmocka_unit_test(metrics_are_printed_with_escaped_labels),
        cmocka_unit_test(labels_past_the_limit_share_one_series),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "common/clock.h"
#include "sink/parse/event_time.h"
#include "tests/unit/testing.h"

#include <time.h>

#define NOW "2027-01-02T14:35:11Z"

/* An `expected` of NULL means that the stamp is refused. */
static void assert_time(const char *zone, const char *format, const char *read_at, const char *stamp,
                        const char *expected)
{
    struct time_rule rule = {0};
    int64_t read_ns, time_ns;
    char text[TIMESTAMP_LEN_MAX + 1] = "refused";
    assert_int_equal(zone_load(&rule.zone, zone), 0);
    assert_null(format ? time_rule_add_format(&rule, format) : NULL);
    assert_true(timestamp_parse(span_of(read_at), &read_ns));
    if (time_read(&rule, span_of(stamp), read_ns, &time_ns))
        text[timestamp_format(time_ns, text)] = '\0';
    time_rule_free(&rule);
    assert_string_equal(text, expected ? expected : "refused");
}

TEST(iso_stamps_and_epoch_numbers_need_no_format)
{
    static const char *const cases[][2] = {
        {"2026-08-01 10:00:00,25", "2026-08-01T10:00:00.250Z"},
        {"2026/08/01 10:00:00 +0530", "2026-08-01T04:30:00.000Z"},
        {"2026-08-01 10:00:00.5 UTC", "2026-08-01T10:00:00.500Z"},
        {"20260801T100000-03", "2026-08-01T13:00:00.000Z"},
        {"1700000000", "2023-11-14T22:13:20.000Z"},
        {"1700000000.123456", "2023-11-14T22:13:20.123456Z"},
        {"1.700000000123e+09", "2023-11-14T22:13:20.123Z"},
        {"1700000000123", "2023-11-14T22:13:20.123Z"},
        {"1700000000123456", "2023-11-14T22:13:20.123456Z"},
        {"1700000000123456789", "2023-11-14T22:13:20.123456789Z"},
        {"12.5", NULL},
        {"99999999999999999999", NULL},
        {"2026-08-01 10:00:00 PM", NULL},
        {"0001-01-01T00:00:00Z", NULL},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_time("UTC", NULL, NOW, cases[i][0], cases[i][1]);
}

TEST(layouts_read_fractions_offsets_and_zone_names)
{
    assert_time("UTC", "unix_ms", NOW, "1500", "1970-01-01T00:00:01.500Z");
    assert_time("UTC", "%d/%m/%y %I:%M:%S,%f %p", NOW, "01/08/26 01:02:03,04 PM", "2026-08-01T13:02:03.040Z");
    assert_time("Asia/Tokyo", "%d %B %Y %T.%f %z", NOW, "1 August 2026 10:00:00.5 -0100",
                "2026-08-01T11:00:00.500Z");
    assert_time("Europe/Berlin", "%F %T %Z", NOW, "2026-08-01 10:00:00 CEST", "2026-08-01T08:00:00.000Z");
    assert_time("Europe/Berlin", "%F %T %Z", NOW, "2026-08-01 10:00:00 GMT", "2026-08-01T10:00:00.000Z");
    assert_time("-03:30", "%Y-%j %R", NOW, "2026-032 10:00", "2026-02-01T13:30:00.000Z");
    assert_time("UTC", "%d/%m/%Y", NOW, "31/04/2026", NULL);
}

TEST(a_missing_year_comes_from_the_read_time)
{
    assert_time("UTC", "%b %e %T", "2027-01-01T00:00:05Z", "Dec 31 23:59:58", "2026-12-31T23:59:58.000Z");
    assert_time("UTC", "%b %e %T", "2026-12-31T23:59:58Z", "Jan  1 00:00:05", "2027-01-01T00:00:05.000Z");
    assert_time("UTC", "%b %e %T", NOW, "Jun 14 15:16:01", "2026-06-14T15:16:01.000Z");
    assert_time("UTC", "%b %e %T", NOW, "Feb 29 12:00:00", "2024-02-29T12:00:00.000Z");
}

TEST(repeated_and_skipped_hours_take_the_offset_from_before_the_change)
{
    assert_time("Europe/Berlin", NULL, NOW, "2026-01-15 12:00:00", "2026-01-15T11:00:00.000Z");
    assert_time("Europe/Berlin", NULL, NOW, "2026-08-15 12:00:00", "2026-08-15T10:00:00.000Z");
    assert_time("Europe/Berlin", NULL, NOW, "2026-10-25 02:30:00", "2026-10-25T00:30:00.000Z");
    assert_time("Europe/Berlin", NULL, NOW, "2026-10-25 03:00:00", "2026-10-25T02:00:00.000Z");
    assert_time("Europe/Berlin", NULL, NOW, "2026-03-29 02:30:00", "2026-03-29T01:30:00.000Z");
    assert_time("Europe/Berlin", NULL, NOW, "2026-03-29 03:00:00", "2026-03-29T01:00:00.000Z");
}

/* The years reach past those that the files list, into their yearly rules. */
TEST(zones_agree_with_libc)
{
    static const char *const names[] = {"America/New_York", "Europe/Dublin",     "Australia/Lord_Howe",
                                        "America/Nuuk",     "Asia/Kolkata",      "Asia/Jerusalem",
                                        "America/Santiago", "Africa/Casablanca", "Etc/GMT+5"};
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        struct zone zone = {0};
        assert_int_equal(zone_load(&zone, names[i]), 0);
        setenv("TZ", names[i], 1);
        tzset();
        for (time_t utc = 946684800; utc < 2500000000; utc += 7 * 3600 + 1801) {
            struct tm now, before;
            localtime_r(&utc, &now);
            localtime_r(&(time_t){utc - 7200}, &before);
            if (before.tm_gmtoff <= now.tm_gmtoff)
                assert_int_equal(zone_offset(&zone, utc + now.tm_gmtoff), now.tm_gmtoff);
        }
        VEC_FREE(&zone.changes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iso_stamps_and_epoch_numbers_need_no_format),
        cmocka_unit_test(layouts_read_fractions_offsets_and_zone_names),
        cmocka_unit_test(a_missing_year_comes_from_the_read_time),
        cmocka_unit_test(repeated_and_skipped_hours_take_the_offset_from_before_the_change),
        cmocka_unit_test(zones_agree_with_libc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

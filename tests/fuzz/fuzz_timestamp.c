#include "common/clock.h"
#include "sink/parse/event_time.h"
#include "tests/fuzz/fuzz.h"

#include <time.h>

#define READ_TIME (1798900511 * NS_PER_SECOND)

static void check_against_libc(int64_t time_ns)
{
    char ours[TIMESTAMP_LEN_MAX], theirs[64];
    size_t len = timestamp_format(time_ns, ours);
    time_t seconds = time_ns / NS_PER_SECOND - (time_ns % NS_PER_SECOND < 0);
    struct tm tm;
    strftime(theirs, sizeof theirs, "%FT%T.", gmtime_r(&seconds, &tm));
    assert(span_starts_with((struct span){ours, len}, span_of(theirs)));
    int64_t again = 0;
    bool readable = timestamp_parse((struct span){ours, len}, &again);
    assert(readable ? again == time_ns : tm.tm_year + 1900 == 1677 || tm.tm_year + 1900 == 2262);
}

static const struct time_rule *users_rule(void)
{
    static const char *const formats[] = {"%b %e %T", "%d/%m/%Y %H:%M:%S,%f %Z", "%y%j %I:%M %p %z",
                                          "unix_ms"};
    static struct time_rule rule;
    for (size_t i = rule.formats.count; i < LENGTH_OF(formats); i++)
        if (time_rule_add_format(&rule, formats[i]) ||
            (!i && zone_load(&rule.zone, "Australia/Lord_Howe") < 0))
            abort();
    return &rule;
}

static void check_rule(const struct time_rule *rule, struct span input)
{
    int64_t time_ns = -1, from_start;
    if (time_read(rule, input, READ_TIME, &time_ns)) {
        assert(time_ns >= 0);
        check_against_libc(time_ns);
    }
    if (time_read_start(rule, input, READ_TIME, &from_start))
        assert(from_start >= 0);
}

static void fuzz(struct span input)
{
    int64_t time_ns;
    struct civil_time time;
    assert(timestamp_scan(input, &time) <= input.len);
    if (timestamp_parse(input, &time_ns)) {
        struct tm tm = {.tm_year = time.year - 1900,
                        .tm_mon = time.month - 1,
                        .tm_mday = time.day,
                        .tm_hour = time.hour,
                        .tm_min = time.minute,
                        .tm_sec = time.second};
        assert(time_ns == (timegm(&tm) - time.offset) * NS_PER_SECOND + time.nanos);
    }
    if (input.len >= sizeof time_ns)
        check_against_libc(*(int64_t *)memcpy(&time_ns, input.data, sizeof time_ns));
    check_rule(&(struct time_rule){0}, input);
    check_rule(users_rule(), input);
}

#include "sink/parse/event_time.h"

#include "common/clock.h"
#include "sink/parse/words.h"

#include <ctype.h>
#include <limits.h>
#include <time.h>

/* Clocks and zones can be wrong by this much. A date further ahead is taken for last year's. */
#define AHEAD_MAX_NS (31 * DAYS * NS_PER_MS)
/* 29 February can be this far back. */
#define YEARS_BACK_MAX 8
#define STAMP_LEN_MAX 96
#define TM_YEAR_UNSET (-1900)

int take_month_name(struct span *rest)
{
    static const char names[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    for (int month = 1; rest->len >= 3 && month <= 12; month++) {
        if (memcmp(rest->data, names + 3 * (month - 1), 3) == 0) {
            take_bytes(rest, 3);
            return month;
        }
    }
    return 0;
}

bool take_time_of_day(struct span *rest, struct civil_time *time)
{
    if ((time->hour = take_number(rest, 2)) < 0 || !take_char(rest, ':') ||
        (time->minute = take_number(rest, 2)) < 0 || !take_char(rest, ':') ||
        (time->second = take_number(rest, 2)) < 0)
        return false;
    if (take_char(rest, '.') || take_char(rest, ','))
        take_bytes(rest, timestamp_scan_fraction(*rest, &time->nanos));
    return true;
}

static bool resolve_zone(const struct time_rule *rule, const struct civil_time *time, int64_t *time_ns)
{
    if (!timestamp_from_civil(time, time_ns))
        return false;
    if (!time->has_offset)
        *time_ns -= zone_offset(&rule->zone, *time_ns / NS_PER_SECOND) * NS_PER_SECOND;
    return *time_ns >= 0;
}

bool time_resolve(const struct time_rule *rule, struct civil_time time, int64_t read_time_ns,
                  int64_t *time_ns)
{
    if (time.year)
        return resolve_zone(rule, &time, time_ns);
    int64_t latest = MIN(read_time_ns, INT64_MAX - AHEAD_MAX_NS) + AHEAD_MAX_NS;
    time.year = timestamp_to_civil(latest).year;
    for (int back = 0; back <= YEARS_BACK_MAX; back++, time.year--)
        if (resolve_zone(rule, &time, time_ns) && *time_ns <= latest)
            return true;
    return false;
}

/* Numbers too small for 1973 are more likely durations. */
static int64_t guess_unit(uint64_t number)
{
    return number < 100000000            ? 0
           : number < 100000000000       ? NS_PER_SECOND
           : number < 100000000000000    ? NS_PER_MS
           : number < 100000000000000000 ? 1000
                                         : 1;
}

static struct span take_digits(struct span *rest)
{
    size_t len = 0;
    while (len < rest->len && is_digit(rest->data[len]))
        len++;
    return take_bytes(rest, len);
}

/* Moves the point by an exponent, as in 1.7989e+09, in whole numbers: a double would lose digits. */
static bool take_exponent(struct span *rest, uint64_t *whole, int *billionths, struct span fraction)
{
    struct span after = *rest;
    if (!take_char(&after, 'e') && !take_char(&after, 'E'))
        return true;
    take_char(&after, '+');
    int exponent = take_number(&after, 2);
    for (int i = 0; i < exponent; i++) {
        int digit = fraction.len ? take_number(&fraction, 1) : 0;
        if (__builtin_mul_overflow(*whole, 10, whole) || __builtin_add_overflow(*whole, digit, whole))
            return false;
    }
    timestamp_scan_fraction(fraction, billionths);
    *rest = after;
    return exponent >= 0;
}

static bool take_epoch(struct span *rest, int64_t unit_ns, int64_t *time_ns)
{
    uint64_t whole;
    int billionths = 0;
    if (!span_to_u64(take_digits(rest), &whole))
        return false;
    struct span fraction = take_char(rest, '.') || take_char(rest, ',') ? take_digits(rest) : SPAN("");
    timestamp_scan_fraction(fraction, &billionths);
    if (!take_exponent(rest, &whole, &billionths, fraction))
        return false;
    unit_ns = unit_ns ? unit_ns : guess_unit(whole);
    return unit_ns && !__builtin_mul_overflow(whole, unit_ns, time_ns) &&
           !__builtin_add_overflow(*time_ns, billionths * unit_ns / NS_PER_SECOND, time_ns);
}

/* Abbreviations such as CST are ambiguous, so all but UTC's own leave the choice to the rule's zone. */
static size_t scan_zone_name(struct span text, struct civil_time *time)
{
    struct span name = {text.data, 0};
    while (name.len < text.len && isalpha((unsigned char)text.data[name.len]))
        name.len++;
    time->has_offset =
        span_equal(name, SPAN("UTC")) || span_equal(name, SPAN("GMT")) || span_equal(name, SPAN("Z"));
    return name.len ? name.len : timestamp_scan_offset(text, time);
}

static size_t scan_own_conversion(char conversion, struct span text, struct civil_time *time)
{
    if (conversion == 'f')
        return timestamp_scan_fraction(text, &time->nanos);
    if (conversion == 'Z')
        return scan_zone_name(text, time);
    time->hour = strncasecmp(text.data, "PM", 2) == 0 ? 12 : 0;
    return time->hour || strncasecmp(text.data, "AM", 2) == 0 ? 2 : 0;
}

static bool take_by_layout(const struct time_format *format, struct span *rest, struct civil_time *time)
{
    char text[STAMP_LEN_MAX + 1];
    char *end = mempcpy(text, rest->data, MIN(rest->len, STAMP_LEN_MAX));
    *end = '\0';
    struct tm tm = {.tm_year = TM_YEAR_UNSET, .tm_gmtoff = LONG_MIN};
    *time = (struct civil_time){0};
    const char *at = text;
    for (size_t i = 0; (at = strptime(at, format->pieces[i].layout, &tm)) && format->pieces[i].then; i++) {
        size_t len = scan_own_conversion(format->pieces[i].then, span_between(at, end), time);
        if (!len)
            return false;
        at += len;
    }
    if (!at)
        return false;
    take_bytes(rest, (size_t)(at - text));
    time->year = tm.tm_year - TM_YEAR_UNSET;
    time->month = tm.tm_mon + 1;
    time->day = tm.tm_mday;
    time->hour = tm.tm_hour < 12 ? time->hour + tm.tm_hour : tm.tm_hour;
    time->minute = tm.tm_min;
    time->second = tm.tm_sec;
    if (tm.tm_gmtoff != LONG_MIN) {
        time->has_offset = true;
        time->offset = (int)(tm.tm_gmtoff % SECONDS_PER_DAY);
    }
    return true;
}

/* As in "14:35:11 +0100" and "14:35:11 UTC". */
static void take_spaced_zone(struct span *rest, struct civil_time *time)
{
    struct span after = *rest;
    struct civil_time zoned = *time;
    if (time->has_offset || !take_char(&after, ' '))
        return;
    size_t len = take_bytes(&after, scan_zone_name(after, &zoned)).len;
    if (zoned.has_offset && (len >= 5 || span_starts_with(*rest, SPAN(" UTC")) || !after.len)) {
        *time = zoned;
        *rest = after;
    }
}

static bool take_time(const struct time_rule *rule, const struct time_format *format, struct span *rest,
                      int64_t read_time_ns, int64_t *time_ns)
{
    struct civil_time time;
    switch (format->kind) {
    case FORMAT_EPOCH:
        return take_epoch(rest, format->unit_ns, time_ns);
    case FORMAT_LAYOUT:
        return take_by_layout(format, rest, &time) && time_resolve(rule, time, read_time_ns, time_ns);
    default:
        if (!take_bytes(rest, timestamp_scan(*rest, &time)).len)
            return false;
        take_spaced_zone(rest, &time);
        return resolve_zone(rule, &time, time_ns);
    }
}

static bool read_any_format(const struct time_rule *rule, struct span text, bool whole, int64_t read_time_ns,
                            int64_t *time_ns)
{
    static const struct time_format defaults[] = {{.kind = FORMAT_ISO8601}, {.kind = FORMAT_EPOCH}};
    const struct time_format *formats = rule->formats.count ? rule->formats.items : defaults;
    /* A number at the start of a line could be anything, so it counts only where it was asked for. */
    size_t count = rule->formats.count ? rule->formats.count : whole ? LENGTH_OF(defaults) : 1;
    for (size_t i = 0; i < count; i++) {
        struct span rest = text;
        if (take_time(rule, &formats[i], &rest, read_time_ns, time_ns) && (!whole || !rest.len))
            return true;
    }
    return false;
}

bool time_read(const struct time_rule *rule, struct span text, int64_t read_time_ns, int64_t *time_ns)
{
    return read_any_format(rule, text, true, read_time_ns, time_ns);
}

bool time_read_start(const struct time_rule *rule, struct span text, int64_t read_time_ns, int64_t *time_ns)
{
    return read_any_format(rule, text, false, read_time_ns, time_ns);
}

static const char *cut_layout(struct time_format *format, const char *layout)
{
    size_t count = 0;
    bool has_day = false;
    for (const char *at = layout; (at = strchr(at, '%')); at += 2) {
        if (at[1] == 's')
            return "has %s; write unix for seconds since 1970";
        if (!at[1] || !strchr("aAbBcCdDefFhHIjmMnprRStTxXyYzZ%", at[1]))
            return "has an unknown % conversion (see strptime(3); %f is a fraction of a second)";
        has_day |= strchr("cdDeFjx", at[1]) != NULL;
        if (!strchr("fpZ", at[1]))
            continue;
        if (count == LAYOUT_PIECES_MAX - 1)
            return "has too many of %f, %p and %Z";
        format->pieces[count].layout = xstrndup(layout, (size_t)(at - layout));
        format->pieces[count++].then = at[1];
        layout = at + 2;
    }
    format->pieces[count].layout = xstrdup(layout);
    return has_day ? NULL
                   : "is none of iso8601, unix, unix_ms, unix_us, unix_ns or a strptime layout with a day, "
                     "such as %d/%m/%Y %H:%M:%S";
}

const char *time_rule_add_format(struct time_rule *rule, const char *format)
{
    static const struct {
        const char *name;
        struct time_format format;
    } named[] = {{"iso8601", {.kind = FORMAT_ISO8601}},
                 {"unix", {.kind = FORMAT_EPOCH, .unit_ns = NS_PER_SECOND}},
                 {"unix_ms", {.kind = FORMAT_EPOCH, .unit_ns = NS_PER_MS}},
                 {"unix_us", {.kind = FORMAT_EPOCH, .unit_ns = 1000}},
                 {"unix_ns", {.kind = FORMAT_EPOCH, .unit_ns = 1}}};
    for (size_t i = 0; i < LENGTH_OF(named); i++) {
        if (strcasecmp(format, named[i].name) == 0) {
            VEC_PUSH(&rule->formats, named[i].format);
            return NULL;
        }
    }
    VEC_PUSH(&rule->formats, (struct time_format){.kind = FORMAT_LAYOUT});
    return cut_layout(&rule->formats.items[rule->formats.count - 1], format);
}

void time_rule_free(struct time_rule *rule)
{
    VEC_FOREACH (format, &rule->formats)
        for (size_t i = 0; i < LAYOUT_PIECES_MAX; i++)
            free(format->pieces[i].layout);
    VEC_FREE(&rule->formats);
    VEC_FREE(&rule->zone.changes);
}

#include "common/timestamp.h"

#include "common/clock.h"
#include "common/scan.h"

#define YEAR_MIN 1678
#define YEAR_MAX 2261
/* The calendar sums count years from 1 March, so that a leap day comes last. */
#define DAYS_FROM_YEAR_0_TO_1970 719468

/* Negative unless both are digits. */
static inline int two_digits(const char *at)
{
    return is_digit(at[0]) && is_digit(at[1]) ? (at[0] - '0') * 10 + at[1] - '0' : -10000;
}

size_t timestamp_scan_fraction(struct span text, int *nanos)
{
    static const int scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    size_t len = 0;
    int value = 0;
    for (; len < text.len && is_digit(text.data[len]); len++)
        if (len < 9)
            value = value * 10 + text.data[len] - '0';
    *nanos = value * scales[MIN(len, 9)];
    return len;
}

size_t timestamp_scan_offset(struct span text, struct civil_time *time)
{
    const char *at = text.data;
    if (text.len && (*at == 'Z' || *at == 'z')) {
        time->has_offset = true;
        time->offset = 0;
        return 1;
    }
    if (text.len < 3 || (*at != '+' && *at != '-'))
        return 0;
    size_t minutes_at = text.len > 3 && at[3] == ':' ? 4 : 3;
    int hours = two_digits(at + 1);
    int minutes = text.len >= minutes_at + 2 ? two_digits(at + minutes_at) : -1;
    if (hours < 0 || hours > 23 || minutes > 59)
        return 0;
    time->has_offset = true;
    time->offset = (hours * 3600 + MAX(minutes, 0) * 60) * (*at == '-' ? -1 : 1);
    return minutes < 0 ? 3 : minutes_at + 2;
}

/* Reads up to the seconds; `gap` is 1 where separators stand between the numbers. */
static inline size_t scan_whole_seconds(const char *at, size_t gap, struct civil_time *time)
{
    *time = (struct civil_time){.year = two_digits(at) * 100 + two_digits(at + 2),
                                .month = two_digits(at + 4 + gap),
                                .day = two_digits(at + 6 + 2 * gap),
                                .hour = two_digits(at + 9 + 2 * gap),
                                .minute = two_digits(at + 11 + 3 * gap),
                                .second = two_digits(at + 13 + 4 * gap)};
    bool digits = (time->year | time->month | time->day | time->hour | time->minute | time->second) >= 0;
    return digits ? 15 + 4 * gap : 0;
}

size_t timestamp_scan(struct span text, struct civil_time *time)
{
    const char *at = text.data;
    size_t len = 0;
    if (text.len >= 19 && (at[4] == '-' || at[4] == '/') && at[7] == at[4] &&
        (at[10] == 'T' || at[10] == ' ' || at[10] == 't') && at[13] == ':' && at[16] == ':')
        len = scan_whole_seconds(at, 1, time);
    else if (text.len >= 15 && at[8] == 'T')
        len = scan_whole_seconds(at, 0, time);
    if (!len)
        return 0;
    if (text.len > len + 1 && (at[len] == '.' || at[len] == ',') && is_digit(at[len + 1]))
        len += 1 + timestamp_scan_fraction(span_after(text, len + 1), &time->nanos);
    return len + timestamp_scan_offset(span_after(text, len), time);
}

bool timestamp_parse(struct span text, int64_t *time_ns)
{
    struct civil_time time;
    return text.len && timestamp_scan(text, &time) == text.len && time.has_offset &&
           timestamp_from_civil(&time, time_ns);
}

static inline bool day_exists(const struct civil_time *time)
{
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (time->month < 1 || time->month > 12 || time->day < 1 || time->day > lengths[time->month - 1])
        return false;
    return time->month != 2 || time->day != 29 ||
           (time->year % 4 == 0 && (time->year % 100 != 0 || time->year % 400 == 0));
}

bool timestamp_from_civil(const struct civil_time *time, int64_t *time_ns)
{
    if (time->year < YEAR_MIN || time->year > YEAR_MAX || !day_exists(time) || time->hour > 23 ||
        time->minute > 59 || time->second > 60)
        return false;
    unsigned year = (unsigned)time->year - (time->month < 3);
    unsigned month = (unsigned)(time->month < 3 ? time->month + 9 : time->month - 3);
    int64_t days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    days += time->day - 1 - DAYS_FROM_YEAR_0_TO_1970;
    int64_t seconds = days * SECONDS_PER_DAY + time->hour * 3600 + time->minute * 60 + time->second;
    *time_ns = (seconds - time->offset) * NS_PER_SECOND + time->nanos;
    return true;
}

struct civil_time timestamp_to_civil(int64_t time_ns)
{
    int nanos = (int)(time_ns % NS_PER_SECOND);
    uint64_t seconds = (uint64_t)(time_ns / NS_PER_SECOND - (nanos < 0) +
                                  (int64_t)DAYS_FROM_YEAR_0_TO_1970 * SECONDS_PER_DAY);
    unsigned of_day = (unsigned)(seconds % SECONDS_PER_DAY);
    /* In quarter days, every century and every year within one has the same length. */
    unsigned quarters = (unsigned)(seconds / SECONDS_PER_DAY) * 4 + 3;
    unsigned of_century = quarters % 146097 | 3;
    unsigned of_year = of_century % 1461 / 4;
    unsigned month = (5 * of_year + 2) / 153;
    return (struct civil_time){.year = (int)(quarters / 146097 * 100 + of_century / 1461 + (month > 9)),
                               .month = (int)(month > 9 ? month - 9 : month + 3),
                               .day = (int)(of_year - (153 * month + 2) / 5 + 1),
                               .hour = (int)(of_day / 3600),
                               .minute = (int)(of_day / 60 % 60),
                               .second = (int)(of_day % 60),
                               .nanos = nanos < 0 ? nanos + (int)NS_PER_SECOND : nanos,
                               .has_offset = true};
}

FLATTEN size_t timestamp_format(int64_t time_ns, char out[TIMESTAMP_LEN_MAX])
{
    static const char form[20] = "YYYY-MM-DDThh:mm:ss.";
    struct civil_time time = timestamp_to_civil(time_ns);
    memcpy(out, form, sizeof form);
    put_two_digits(out, (unsigned)time.year / 100);
    put_two_digits(out + 2, (unsigned)time.year % 100);
    put_two_digits(out + 5, (unsigned)time.month);
    put_two_digits(out + 8, (unsigned)time.day);
    put_two_digits(out + 11, (unsigned)time.hour);
    put_two_digits(out + 14, (unsigned)time.minute);
    put_two_digits(out + 17, (unsigned)time.second);
    size_t len = sizeof form;
    unsigned rest = (unsigned)time.nanos;
    do {
        unsigned group = rest / 1000000;
        out[len] = (char)('0' + group / 100);
        put_two_digits(out + len + 1, group % 100);
        len += 3;
        rest = rest % 1000000 * 1000;
    } while (rest);
    out[len] = 'Z';
    return len + 1;
}

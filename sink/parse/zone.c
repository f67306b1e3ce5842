#include "sink/parse/zone.h"

#include "common/clock.h"
#include "common/timestamp.h"
#include "sink/parse/words.h"

#include <ctype.h>
#include <errno.h>

#define TYPE_SIZE 6
#define LAST_YEAR 2261

struct counts {
    uint64_t ut, standard, leaps, times, types, chars;
};

/* A day and time such as M3.5.0/2: the last Sunday of March, at 02:00. */
struct yearly_change {
    int month, week, weekday, seconds;
};

static struct counts take_header(struct cursor *cursor)
{
    struct counts counts;
    cursor->failed |= !span_starts_with(cursor_bytes(cursor, 20), SPAN("TZif"));
    counts.ut = cursor_big_endian(cursor, 4);
    counts.standard = cursor_big_endian(cursor, 4);
    counts.leaps = cursor_big_endian(cursor, 4);
    counts.times = cursor_big_endian(cursor, 4);
    counts.types = cursor_big_endian(cursor, 4);
    counts.chars = cursor_big_endian(cursor, 4);
    return counts;
}

static int type_offset(struct span types, uint64_t type)
{
    struct cursor cursor = {.rest = types};
    cursor_bytes(&cursor, type * TYPE_SIZE);
    return (int32_t)cursor_big_endian(&cursor, 4);
}

/* Ignores a change that is not after the last, as the yearly rule's are until the listed ones end. */
static void add_change(struct zone *zone, int64_t utc, int offset)
{
    const struct zone_change *last =
        zone->changes.count ? &zone->changes.items[zone->changes.count - 1] : NULL;
    int64_t from = utc + MAX(last ? last->offset : zone->first_offset, offset);
    if (!last || from > last->from)
        VEC_PUSH(&zone->changes, (struct zone_change){from, offset});
}

static void take_listed_changes(struct cursor *cursor, struct zone *zone)
{
    struct counts old = take_header(cursor);
    cursor_bytes(cursor,
                 old.times * 5 + old.types * TYPE_SIZE + old.chars + old.leaps * 8 + old.standard + old.ut);
    struct counts counts = take_header(cursor);
    struct cursor times = {.rest = cursor_bytes(cursor, counts.times * 8)};
    struct cursor indices = {.rest = cursor_bytes(cursor, counts.times)};
    struct span types = cursor_bytes(cursor, counts.types * TYPE_SIZE);
    cursor_bytes(cursor, counts.chars + counts.leaps * 12 + counts.standard + counts.ut);
    zone->first_offset = type_offset(types, 0);
    while (!cursor->failed && times.rest.len) {
        int64_t utc = (int64_t)cursor_big_endian(&times, 8);
        add_change(zone, utc, type_offset(types, cursor_big_endian(&indices, 1)));
    }
}

static bool take_abbreviation(struct span *rest)
{
    size_t before = rest->len;
    if (take_char(rest, '<'))
        take_until(rest, '>');
    while (rest->len && isalpha((unsigned char)rest->data[0]))
        take_bytes(rest, 1);
    return rest->len < before;
}

static int take_clock(struct span *rest)
{
    int sign = take_char(rest, '-') ? -1 : 1;
    take_char(rest, '+');
    int seconds = take_number(rest, 3) * 3600;
    for (int unit = 60; unit && take_char(rest, ':'); unit /= 60)
        seconds += take_number(rest, 2) * unit;
    return sign * seconds;
}

static bool take_yearly_change(struct span *rest, struct yearly_change *change)
{
    if (!take_char(rest, ',') || !take_char(rest, 'M'))
        return false;
    change->month = take_number(rest, 2);
    change->week = take_char(rest, '.') ? take_number(rest, 1) : -1;
    change->weekday = take_char(rest, '.') ? take_number(rest, 1) : -1;
    change->seconds = take_char(rest, '/') ? take_clock(rest) : 2 * 3600;
    return change->week > 0 && change->weekday >= 0;
}

/* On the clock as it stood before the change. */
static int64_t change_in_year(const struct yearly_change *change, int year)
{
    int64_t found = 0, midnight;
    struct civil_time date = {.year = year, .month = change->month};
    for (date.day = 1; date.day <= 7 * change->week && timestamp_from_civil(&date, &midnight); date.day++)
        if ((midnight / NS_PER_SECOND / SECONDS_PER_DAY + 4) % 7 == change->weekday)
            found = midnight / NS_PER_SECOND;
    return found + change->seconds;
}

/* The file ends with a POSIX TZ string, such as CET-1CEST,M3.5.0,M10.5.0/3, for the years that it does not
 * list. */
static void add_yearly_changes(struct zone *zone, struct span rule)
{
    struct yearly_change start, end;
    take_abbreviation(&rule);
    int standard = -take_clock(&rule);
    if (!take_abbreviation(&rule))
        return;
    int summer = span_starts_with(rule, SPAN(",")) ? standard + 3600 : -take_clock(&rule);
    if (!take_yearly_change(&rule, &start) || !take_yearly_change(&rule, &end))
        return;
    for (int year = 1970; year <= LAST_YEAR; year++) {
        int64_t starts = change_in_year(&start, year) - standard, ends = change_in_year(&end, year) - summer;
        add_change(zone, MIN(starts, ends), starts < ends ? summer : standard);
        add_change(zone, MAX(starts, ends), starts < ends ? standard : summer);
    }
}

const char *zone_folder(void)
{
    const char *folder = getenv("TZDIR");
    return folder ? folder : "/usr/share/zoneinfo";
}

int zone_load(struct zone *zone, const char *name)
{
    struct civil_time fixed = {0};
    if (strcmp(name, "UTC") == 0 || (*name && timestamp_scan_offset(span_of(name), &fixed) == strlen(name))) {
        zone->first_offset = fixed.offset;
        return 0;
    }
    AUTO_FREE char *path = xasprintf("%s/%s", zone_folder(), name);
    AUTO_BUF file = {0};
    int result = buf_add_file(&file, path, MIB);
    if (result < 0)
        return result;
    struct cursor cursor = {.rest = buf_span(&file)};
    take_listed_changes(&cursor, zone);
    if (cursor.failed || !take_char(&cursor.rest, '\n'))
        return -EBADMSG;
    add_yearly_changes(zone, take_until(&cursor.rest, '\n'));
    return 0;
}

int zone_offset(const struct zone *zone, int64_t local)
{
    size_t low = 0, high = zone->changes.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (zone->changes.items[middle].from <= local)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? zone->changes.items[low - 1].offset : zone->first_offset;
}

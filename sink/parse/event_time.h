/* An event's time, from the text of its stamp. A rule is read-only once made, so threads share it. */
#pragma once

#include "common/timestamp.h"
#include "sink/parse/zone.h"

#define LAYOUT_PIECES_MAX 4

/* strptime knows neither %f nor %Z, so a layout is cut at them, and at %p, whose hour may be in another
 * piece. */
struct time_format {
    enum { FORMAT_ISO8601, FORMAT_EPOCH, FORMAT_LAYOUT } kind;
    int64_t unit_ns; /* 0: told by the number's size */
    struct {
        char *layout;
        char then; /* 'f', 'p', 'Z', or 0 after the last piece */
    } pieces[LAYOUT_PIECES_MAX];
};

/* Zeroed reads ISO 8601 and epoch numbers, in UTC. */
struct time_rule {
    VEC(struct time_format) formats;
    struct zone zone;
};

/* Returns NULL, or what is wrong with `format`. */
MUST_CHECK const char *time_rule_add_format(struct time_rule *rule, const char *format);
void time_rule_free(struct time_rule *rule);

/* All of `text` must be a stamp. A missing year is chosen from `read_time_ns`. */
MUST_CHECK bool time_read(const struct time_rule *rule, struct span text, int64_t read_time_ns,
                          int64_t *time_ns);
/* The same for a stamp that other text may follow. */
MUST_CHECK bool time_read_start(const struct time_rule *rule, struct span text, int64_t read_time_ns,
                                int64_t *time_ns);
/* Supplies the zone where `time` has no offset, and the year where that is 0. */
MUST_CHECK bool time_resolve(const struct time_rule *rule, struct civil_time time, int64_t read_time_ns,
                             int64_t *time_ns);

/* Takes "Jan" to "Dec" and returns 1 to 12, or 0. */
int take_month_name(struct span *rest);
/* Takes 14:35:11 and any fraction. */
MUST_CHECK bool take_time_of_day(struct span *rest, struct civil_time *time);

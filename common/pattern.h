/* Users' regular expressions (PCRE2 with JIT), on any bytes and with bounded work. Valid UTF-8 is matched by
 * character and other text by byte. The bound counts steps, not time, so the same text always gets the same
 * answer. Threads may share a pattern; each needs its own matcher, which serves any number of patterns. */
#pragma once

#include "common/bytes.h"

#define PATTERN_GROUPS_MAX 127

struct pattern;
struct matcher;

enum match { MATCH_NONE, MATCH_FOUND, MATCH_GAVE_UP };

/* Returns NULL and appends the cause, with its position, to `error`. `.` does not match LF without (?s). */
struct pattern *pattern_compile(const char *text, struct buf *error);
/* Takes void * to suit conf_own(). Accepts NULL. */
void pattern_free(void *pattern);

/* Groups are numbered from 1. An unnamed group's name is NULL; two groups may share a name. */
unsigned pattern_group_count(const struct pattern *pattern);
const char *pattern_group_name(const struct pattern *pattern, unsigned group);

struct matcher *matcher_new(void);
void matcher_free(struct matcher *matcher);

/* Finds the first match. The matcher borrows `pattern` and `text` until the next such call. */
MUST_CHECK enum match pattern_match(const struct pattern *pattern, struct matcher *matcher, struct span text);
/* After MATCH_FOUND: finds the next match that is not empty, within the same bound on work. */
MUST_CHECK enum match matcher_next(struct matcher *matcher);
/* After MATCH_FOUND: group 0 is the whole match. `data` is NULL for a group that took no part. */
struct span matcher_group(const struct matcher *matcher, unsigned group);

/* For text that may go on: where the first match starts that more text could complete or lengthen. Returns
 * text.len if there is none, and 0 if it gave up. Slow, as it runs without the JIT. */
size_t pattern_open_match(const struct pattern *pattern, struct matcher *matcher, struct span text);

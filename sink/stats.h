/* What the sink counts, for metrics, `status` and summaries. Any thread may call. */
#pragma once

#include <stdint.h>

enum statistic {
    STAT_RECORDS,
    STAT_BYTES,
    STAT_NEW, /* the verdicts, in records and in the order of enum verdict */
    STAT_DUPLICATE,
    STAT_IN_DOUBT,
    STAT_INDEXED, /* documents */
    STAT_PLAIN_TEXT,
    STAT_PRESENT,
    STAT_DEAD_LETTERS,
    STAT_UNCHECKED,
    STAT_UNPARSED,
    STAT_EMPTY,
    STAT_RETRIES,
    STAT_LOOKUPS,
    STAT_LOST_RECORDS,
    STAT_LOST_BYTES,
    STAT_COUNT,
};

/* Call before any thread starts. */
void stats_start(void);
void stat_add(enum statistic stat, int64_t amount);
int64_t stat_value(enum statistic stat);
/* A short name, such as "in_doubt". */
const char *stat_name(enum statistic stat);

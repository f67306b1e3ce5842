/* Index names, from patterns such as logs-{source}-default. No I/O. */
#pragma once

#include "common/bytes.h"

/* Returns what is wrong with a pattern, or NULL. */
const char *index_pattern_fault(const char *pattern);

/* Appends the name for a source and a topic. Whatever they hold, it is one valid index name. */
void index_name(const char *pattern, struct span source, struct span topic, struct buf *out);

/* Appends the pattern with * for each placeholder. */
void index_wildcard(const char *pattern, struct buf *out);

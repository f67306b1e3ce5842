/* The spelling of single config values, which command-line options share. */
#pragma once

#include "common/bytes.h"

/* "250ms", "1.5h", "1h30m", "7d", "0". */
MUST_CHECK bool parse_duration(const char *text, int64_t *milliseconds);
/* "4096", "512KiB", "1.5 MB". KB, MB and GB are powers of 1000; K, M and G of 1024. */
MUST_CHECK bool parse_size(const char *text, int64_t *bytes);
MUST_CHECK bool parse_integer(const char *text, int64_t *value);
MUST_CHECK bool parse_bool(const char *text, bool *value);

/* Replaces ${NAME} and ${NAME:-default}; $${ stands for ${. Returns false with the unset name in `out`. */
MUST_CHECK bool expand_environment(const char *text, struct buf *out);

/* How many single edits turn one word into the other, for "did you mean". */
size_t edit_distance(const char *a, const char *b);

/* ISO 8601 and RFC 3339 stamps. Times are nanoseconds since 1970, which reach from 1678 to 2261.
 * Any thread may call. */
#pragma once

#include "common/bytes.h"

#define TIMESTAMP_LEN_MAX 30
#define SECONDS_PER_DAY 86400

/* What a clock showed. */
struct civil_time {
    int year, month, day, hour, minute, second;
    int nanos;
    bool has_offset;
    int offset; /* seconds east of UTC */
};

/* Whether all of `text` is a stamp with an offset, such as 2027-01-02T14:35:11.123456789Z. */
MUST_CHECK bool timestamp_parse(struct span text, int64_t *time_ns);

/* Reads the stamp that `text` starts with and returns its length, or 0. It takes a space for the T, slashes
 * for the dashes, the form without separators, a comma before the fraction, and Z, +01, +0100 or no offset.
 */
size_t timestamp_scan(struct span text, struct civil_time *time);

/* Reads Z, +01, +0100 or +01:00 at the start of `text` and returns its length, or 0. */
size_t timestamp_scan_offset(struct span text, struct civil_time *time);

/* Reads the digits of a fraction of a second, dropping those past the ninth, and returns how many. */
size_t timestamp_scan_fraction(struct span text, int *nanos);

/* Applies time->offset. False for a date that does not exist or is out of reach. */
MUST_CHECK bool timestamp_from_civil(const struct civil_time *time, int64_t *time_ns);
struct civil_time timestamp_to_civil(int64_t time_ns);

/* Writes UTC with 3, 6 or 9 decimals, as many as it needs, and no NUL. Returns the length. */
size_t timestamp_format(int64_t time_ns, char out[TIMESTAMP_LEN_MAX]);

static inline void buf_add_timestamp(struct buf *buf, int64_t time_ns)
{
    size_t len = timestamp_format(time_ns, buf_reserve(buf, TIMESTAMP_LEN_MAX));
    buf->len += len;
}

/* Which bytes of one file its documents cover, and which they hold twice. No I/O.
 * Memory grows with the holes, not with the documents. */
#pragma once

#include "common/bytes.h"

struct range {
    int64_t start;
    int64_t end;
};

/* Sorted, and no two touch. */
typedef VEC(struct range) range_set;

/* Zeroed is empty. */
struct coverage {
    range_set covered;
    range_set doubled;
    range_set held; /* events' own bytes, as far back as another could still reach */
    int64_t documents;
};

/* Takes a document's log.offset, log.span and log.gap. Offsets must not fall from one call to the next. */
void coverage_add(struct coverage *coverage, int64_t offset, int64_t span, int64_t gap);
/* Appends what no document covers of `wanted`. */
void coverage_missing(const struct coverage *coverage, struct range wanted, range_set *missing);
void coverage_free(struct coverage *coverage);

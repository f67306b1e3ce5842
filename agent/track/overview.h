/* The tracker's files as `status` and `check` show them. */
#pragma once

#include "agent/track/tracker.h"

struct file_overview {
    const char *path;
    const char *source;      /* NULL for an entry that is no file of any source's */
    const unsigned char *id; /* NULL until its first block */
    bool has_position;
    uint64_t position; /* acknowledged */
    uint64_t behind;
    const char *state;
    bool is_failure;
    bool is_passed_over;
    bool is_deleted;
};

/* Calls `show` for every file, passed-over entry and stream still being delivered, in no order. What it is
 * given lasts until the tracker's next step. */
void tracker_overview(const struct tracker *tracker,
                      void (*show)(void *context, const struct file_overview *file), void *context);

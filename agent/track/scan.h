/* Reading directories, a slice at a time. inotify gives latency; these scans give correctness. */
#pragma once

#include "agent/track/types.h"

/* Starts a full scan, in place of any that is under way. */
void scan_begin(struct tracker *tracker);
void scan_step(struct tracker *tracker);

static inline bool scan_is_under_way(const struct tracker *tracker)
{
    return !list_is_empty(&tracker->to_scan) || tracker->scans_done != tracker->scans_begun;
}

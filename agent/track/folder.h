/* The directories that sources lead to, by real path, and how each source sees them. */
#pragma once

#include "agent/track/types.h"

/* Makes a directory known under a view, watching it first and queueing its scan. Returns NULL for a loop. */
struct folder *folder_add_view(struct tracker *tracker, const char *real, struct view view);
/* Makes the file at `real` followed, with its rotated siblings, because the link at view.path leads to it. */
struct folder *folder_add_link_target(struct tracker *tracker, const char *real, struct view view);

void folder_scan_soon(struct tracker *tracker, struct folder *folder);
/* Forgets a directory that is gone. Those below it go by their own event or scan. */
void folder_drop(struct tracker *tracker, struct folder *folder);
/* Forgets the directory and all below it. Takes time in proportion to the number of all directories. */
void folder_drop_tree(struct tracker *tracker, const char *real);
/* After a full scan: forgets the views that it did not come by, and directories that have none left. */
void folders_sweep(struct tracker *tracker);
/* Forgets every view, for the sources have changed. */
void folders_forget_views(struct tracker *tracker);
void folders_free_all(struct tracker *tracker);

/* An entry that is not followed, and why. */
struct notice {
    uint64_t seen_in_scan;
    bool is_failure;
    char reason[];
};

/* Logs it, unless it has been. */
void notice_give(struct tracker *tracker, const char *path, bool is_failure, const char *reason);

/* What to make of one name in a directory: a file to follow, a directory to walk, a link, or nothing. */
#pragma once

#include "agent/track/types.h"

struct entry {
    struct folder *folder;
    const char *name;
    int folder_fd;      /* or -1 */
    unsigned char type; /* as readdir gives it; DT_UNKNOWN from an event */
    uint64_t inode;     /* 0 from an event */
    bool moved_here;
};

void entry_visit(struct tracker *tracker, const struct entry *entry);

/* Starts the walk of every source at the deepest directory of each pattern and olddir that exists. */
void entry_visit_roots(struct tracker *tracker);

/* Looks for the files of missing streams where they were last, though no source leads there. */
void entry_visit_strays(struct tracker *tracker);

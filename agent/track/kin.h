/* The streams that a file could be a copy of, by name and first line, and which of them it is a copy of.
 * Equal content alone never merges two files. */
#pragma once

#include "agent/track/stream.h"

struct kin {
    struct stream_list found;
};

/* First brings up to date the files in the same folder that it could have been copied from. */
struct kin kin_of(struct tracker *tracker, struct file *file, struct head head);
void kin_free(struct kin *kin);

/* A stream that still has its file, and whose bytes the surveyed file repeats; or NULL. */
struct stream *kin_original(struct tracker *tracker, const struct kin *kin, struct file *file);
/* Orphans those whose files were truncated or have gone. */
void kin_check(struct tracker *tracker, const struct kin *kin);
/* The orphan that the surveyed file carries on, or NULL. */
struct stream *kin_orphan(const struct kin *kin, struct file *file);
/* Keeps the orphans from being given up on while the file waits. */
void kin_keep_orphans(const struct kin *kin, const struct file *file);

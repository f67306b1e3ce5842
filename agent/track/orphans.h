/* Streams without a file: they find an heir, or their loss is reported and in time they are forgotten. */
#pragma once

#include "agent/track/types.h"

/* The surveyed file carries on the stream. */
void orphan_inherit(struct tracker *tracker, struct stream *stream, struct file *heir);

/* Call when nothing is waiting to be scanned or judged. With `finally`, no heir is waited for. */
void orphans_settle(struct tracker *tracker, bool finally);

/* Gives up deleted files, oldest first, while they hold more than max_held_bytes. */
void orphans_cap_held_bytes(struct tracker *tracker);

/* After a full scan: forgets the used ids of inodes that are gone. */
void orphans_sweep_used_ids(struct tracker *tracker);

/* Judging files that may be copies of a stream: each inherits one, waits, or starts its own. */
#pragma once

#include "agent/track/types.h"

/* Queues a file without a stream if its name or nature says that it may be a copy. Returns whether it did. */
bool heirs_consider(struct tracker *tracker, struct file *file);

/* Judges some of the queue, oldest first. Call only between scans, when all that is there has been seen. */
void heirs_judge(struct tracker *tracker);

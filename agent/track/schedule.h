/* When each file is next looked at. Files that are due together take turns in order of asking. */
#pragma once

#include "agent/track/types.h"

/* No later than `due`. */
void schedule_file(struct tracker *tracker, struct file *file, int64_t due);
void schedule_cancel(struct tracker *tracker, struct file *file);

/* Takes off a file that is due, or returns NULL. */
struct file *schedule_take(struct tracker *tracker);
int64_t schedule_next_due(const struct tracker *tracker);

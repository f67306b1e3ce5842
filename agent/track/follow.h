/* What happens when a file's turn comes, and when its next one is. */
#pragma once

#include "agent/track/types.h"

/* `had_waited`: it has come to the front of its topic's queue. May free the file. */
void follow_serve(struct tracker *tracker, struct file *file, bool had_waited);

/* Brings a file up to date without reading on: a rewritten one loses its stream and may start another.
 * Returns false if the file could not be looked at; it may then have been freed. */
bool follow_check(struct tracker *tracker, struct file *file);

/* Notes that the file cannot be read, and tries it again later. */
void follow_failed(struct tracker *tracker, struct file *file, int error);

/* Plans the next look at a file that has nothing to give now. May free it. */
void follow_rest(struct tracker *tracker, struct file *file);

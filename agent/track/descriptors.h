/* The bounded supply of descriptors and gzip inflaters. Files stay open while there are enough, because an
 * open file can be read to its end whatever happens to its name. */
#pragma once

#include "agent/track/types.h"

/* Raises the soft limit to the hard one, and keeps some back for sockets and the state. */
size_t descriptors_allowed(void);
bool descriptors_are_spare(const struct tracker *tracker);

/* Opens the file if need be. Returns 0 or a negative errno; -ENOENT if it is not at its path. */
MUST_CHECK int descriptor_stat(struct tracker *tracker, struct file *file, struct file_stat *stat);
void descriptor_close(struct tracker *tracker, struct file *file);

/* Whether the archive may be read now. If not, it is scheduled when it may. */
bool descriptor_take_inflater(struct tracker *tracker, struct file *file);
/* Gives the inflater back. */
void descriptor_rest(struct tracker *tracker, struct file *file);

enum writers { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN };

/* Whether anybody has a deleted file open for writing. */
enum writers descriptor_writers(const struct file *file);

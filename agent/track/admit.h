/* Deciding whether a file without a stream is a log, and starting its stream. */
#pragma once

#include "agent/track/types.h"

/* Reads the open file's head. Returns 1 for text; 0 if it is empty or passed over, with the file's remark
 * set; or a negative errno. */
MUST_CHECK int admit_inspect(struct file *file, struct head *head);

/* Starts the stream, unless what the file holds is not to be shipped. Returns 0 or a negative errno. */
MUST_CHECK int admit_start(struct tracker *tracker, struct file *file, struct head head);

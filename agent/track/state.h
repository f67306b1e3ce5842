/* Keeps the store in step with feeds, streams and used ids. One fsync serves all that is waiting. */
#pragma once

#include "agent/track/types.h"

/* Opens and loads. Damaged state is set aside, and files are read again. False after logging why not. */
MUST_CHECK bool state_open(struct tracker *tracker);

/* The row is saved within a second. */
void state_touch(struct tracker *tracker, struct row *row);
/* The same, but before any further block of the stream leaves. */
void state_require(struct tracker *tracker, struct stream *stream);
void state_forget(struct tracker *tracker, struct row *row);

bool state_save(struct tracker *tracker);

/* One turn at reading a file: a window is read, vouched for by the anchors, cut, and queued. */
#pragma once

#include "agent/track/types.h"

enum turn {
    TURN_MORE,      /* there is more to read */
    TURN_AT_END,    /* for now; `flush_at` says when what is still open gets cut */
    TURN_REWRITTEN, /* the file no longer holds its stream */
};

/* Both return a negative errno or one of the above. The file is open and refreshed. */
MUST_CHECK int reader_turn(struct tracker *tracker, struct file *file, int64_t *flush_at);
/* Checks the anchors and notes the length, without reading on. */
MUST_CHECK int reader_check(struct tracker *tracker, struct file *file);

/* Cuts and queues the tail of a stream whose file has gone. */
void reader_flush_tail(struct tracker *tracker, struct stream *stream);

/* Blocks from cut to acknowledgement. A checkpoint moves only over an unbroken run of acknowledged blocks. */
#pragma once

#include "agent/track/types.h"

/* Each topic has its own room, so one that is down holds up no other. */
bool parcels_have_room(const struct tracker *tracker, const struct route *route);

/* Moves the stream's read position to `next`, and queues the block that `cut` holds, if any. */
void parcels_add(struct tracker *tracker, struct stream *stream, const struct cut_result *cut,
                 struct cut_position next);

/* Sends the queued blocks whose streams are stored. */
void parcels_send(struct tracker *tracker);
void parcels_free_all(struct tracker *tracker);

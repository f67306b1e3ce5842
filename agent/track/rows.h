/* The stored form of feeds, streams and used ids: version 1 of the agent's state. */
#pragma once

#include "agent/track/types.h"

void row_write(const struct row *row, struct buf *out);

/* Adds what the row holds to the tracker. Returns false if it makes no sense. */
MUST_CHECK bool row_read(struct tracker *tracker, int64_t id, struct span bytes);

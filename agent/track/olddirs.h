/* The directories into which logrotate moves each source's files. */
#pragma once

#include "agent/track/types.h"

/* Brings every feed's `olddirs` and `put_aside` up to date. Returns whether it learnt something. */
bool olddirs_refresh(struct tracker *tracker);
void olddirs_clear(struct feed *feed);

/* The live file whose generations are named after `path`, which is in an olddir; or NULL. */
const char *olddirs_live_path(const struct feed *feed, const char *path);

/* The directories into which logrotate moves each source's files. */
#pragma once

#include "agent/track/types.h"

/* A value of feed.olddirs: patterns for the live files whose generations go there. Only the last name of
 * each has wildcards. */
typedef VEC(char *) olddir_patterns;

/* Fills every feed's `olddirs` afresh from logrotate's config. */
void olddirs_refresh(struct tracker *tracker);
void olddirs_clear(struct feed *feed);

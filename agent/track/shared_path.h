/* Paths that are counted rather than copied: a file and its stream hold up to five, and most are one. */
#pragma once

#include "common/bytes.h"

/* Each lets go of what was at `place`. NULL stands for no path, as does the empty span. */
void shared_path_set(const char **place, struct span path);
void shared_path_share(const char **place, const char *shared);

static inline void shared_path_clear(const char **place)
{
    shared_path_share(place, NULL);
}

/* A container runtime can rotate its file between two fragments of one line. */
#pragma once

#include "agent/cut/cut.h"

/* Makes `first` carry on from the end of the generation before the file at `path`, if one lies beside it. */
struct cut_position predecessor_carry_on(struct cutter *cutter, struct cut_position first, const char *path,
                                         int64_t modified_ns);

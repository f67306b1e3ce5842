/* What a file may have been called before rotation: a.log.2.gz, then a.log.2, then a.log. Pure. */
#pragma once

#include "common/bytes.h"

#include <limits.h>

struct lineage {
    char name[NAME_MAX + 1];
    /* False where the two may as well be unrelated files, as worker-1.log and worker.log are. */
    bool certain;
    bool compressed; /* a compressor's suffix has been taken off */
    unsigned digits; /* taken off so far, at the present place in the name */
    bool in_middle;  /* that place is before the extension */
};

struct lineage lineage_of(const char *name);

/* Takes one mark of rotation off the name. Returns false when none is left. */
bool lineage_next(struct lineage *lineage);

/* The name with every mark taken off: the same for all generations of a log. */
struct lineage lineage_stem(const char *name);

bool have_one_stem(const char *name, const char *other);

bool looks_rotated(const char *name);
bool is_surely_rotated(const char *name);

/* Whether taking marks off `name` leads to `earlier`. */
bool lineage_includes(const char *name, const char *earlier);

/* Whether a directory has one of the customary names for where rotated files are put aside. */
bool looks_like_olddir(struct span name);

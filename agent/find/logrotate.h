/* Where logrotate puts rotated files aside, by its own config. */
#pragma once

#include "common/bytes.h"

struct olddir_rule {
    char *pattern; /* of the live files */
    char *olddir;  /* absolute, or from a live file's directory */
};

typedef VEC(struct olddir_rule) olddir_rules;

/* Reads a file, or a directory of files, and what they include. What cannot be read gives no rules. */
olddir_rules logrotate_read(const char *path);
void olddir_rules_free(olddir_rules *rules);

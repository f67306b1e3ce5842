/* Path patterns. Pure: nothing here looks at a disk. */
#pragma once

#include "conf/conf.h"

enum {
    GLOB_WANTED = 1 << 0,   /* a file at this path is followed */
    GLOB_LEADS_ON = 1 << 1, /* a directory at this path is walked */
};

/* `**` stands for any number of directories. A pattern whose last name has no wildcard, or that ends in a
 * slash, also takes in everything below. Returns the flags above. */
unsigned glob_match(const char *pattern, const char *path);

/* The path before the first name with a wildcard, without stray slashes and dots. The caller frees it. */
char *glob_root(const char *pattern);

/* glob_match() over several patterns, less what is excluded. An exclude without a slash is tried on each
 * name below the pattern's root. */
unsigned glob_select(const struct conf_list *patterns, const struct conf_list *excludes, const char *path);

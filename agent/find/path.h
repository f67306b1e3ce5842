/* Paths and what lies at them. */
#pragma once

#include "common/bytes.h"

#include <sys/types.h>

/* Which inode. The birth time is 0 where the file system keeps none. Device numbers are no part of it,
 * for they change across mounts. */
struct identity {
    uint64_t inode;
    int64_t birth_ns;
};

struct file_stat {
    struct identity identity;
    uint64_t size;
    int64_t modified_ns;
    int64_t changed_ns;
    uint32_t device;
    uint32_t links;
    uid_t owner;
    mode_t mode;
};

static inline bool identity_equal(struct identity a, struct identity b)
{
    return a.inode == b.inode && a.birth_ns == b.birth_ns;
}

/* Does not follow a final link; "" is the descriptor itself. `fresh` bypasses a network file system's
 * cache. Returns 0 or a negative errno. */
MUST_CHECK int stat_at(int dir_fd, const char *name, bool fresh, struct file_stat *stat);

/* Where an open file is now, or NULL. The caller frees it. */
char *path_of_descriptor(int fd);

char *path_join(const char *folder, const char *name);
/* From the working directory, without a final slash. Links are left alone. */
char *path_absolute(const char *path);
/* An absolute path without stray slashes, "." and "..", whatever lies there. */
char *path_clean(const char *path);
const char *path_name(const char *path);
/* Without a final slash, so the root is empty. */
struct span path_folder(const char *path);
/* Whether `path` is `folder` or lies below it. */
bool path_is_within(const char *path, const char *folder);

/* Following symbolic links without lending the agent's privileges: a link made by an unprivileged user
 * leads only to files that the user could read. */
#pragma once

#include "agent/find/path.h"

/* On whose word a path was reached. Zeroed is root's or the agent's own. */
struct reach {
    uid_t user;
    bool through_private_folder; /* one that the user may not be able to enter */
};

/* Resolves `rest` from the real directory `from`. The last name need not exist: then stat->mode is 0.
 * Returns 0 and the real path, which the caller frees, or a negative errno. */
MUST_CHECK int resolve_path(const char *from, const char *rest, struct reach *reach, char **real,
                            struct file_stat *stat);

void reach_enter(struct reach *reach, const struct file_stat *folder);
bool reach_allows(struct reach reach, const struct file_stat *file);

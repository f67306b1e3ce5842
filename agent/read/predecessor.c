#include "agent/read/predecessor.h"

#include "agent/find/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A container's folder holds a handful of files. */
#define ENTRIES_MAX 200
#define TAIL_LEN (128 * KIB)

/* The generations of NAME.log are NAME.log.SUFFIX. Returns the descriptor of the one written last, or -1. */
static int open_predecessor(DIR *folder, const char *name, int64_t modified_ns)
{
    const char *extension = strstr(name, ".log");
    if (!extension)
        return -1;
    AUTO_FREE char *prefix = xasprintf("%.*s.log.", (int)(extension - name), name);
    AUTO_FREE char *best = NULL;
    int64_t best_ns = INT64_MIN;
    const struct dirent *entry;
    for (int left = ENTRIES_MAX; left-- && (entry = readdir(folder));) {
        struct span other = span_of(entry->d_name);
        struct file_stat stat;
        if (!span_starts_with(other, span_of(prefix)) || span_ends_with(other, SPAN(".gz")) ||
            strcmp(entry->d_name, name) == 0 || stat_at(dirfd(folder), entry->d_name, false, &stat) < 0 ||
            !S_ISREG(stat.mode) || stat.modified_ns > modified_ns || stat.modified_ns <= best_ns)
            continue;
        free(best);
        best = xstrdup(entry->d_name);
        best_ns = stat.modified_ns;
    }
    return best ? openat(dirfd(folder), best, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
}

struct cut_position predecessor_carry_on(struct cutter *cutter, struct cut_position first, const char *path,
                                         int64_t modified_ns)
{
    AUTO_FREE char *folder_path = xasprintf("%.*s/", SPAN_ARG(path_folder(path)));
    DIR *folder = opendir(folder_path);
    if (!folder)
        return first;
    int fd = open_predecessor(folder, path_name(path), modified_ns);
    closedir(folder);
    if (fd < 0)
        return first;
    AUTO_FREE char *tail = xmalloc(TAIL_LEN);
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t len = pread(fd, tail, TAIL_LEN, MAX(size - TAIL_LEN, 0));
    close(fd);
    return len > 0 ? cut_carry_on(cutter, first, (struct span){tail, (size_t)len}) : first;
}

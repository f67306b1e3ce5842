#include "agent/find/path.h"

#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_MINOR_BITS 20

static int64_t to_ns(struct statx_timestamp time)
{
    int64_t limit = INT64_MAX / NS_PER_SECOND / 2;
    return MAX(-limit, MIN(time.tv_sec, limit)) * NS_PER_SECOND + time.tv_nsec;
}

int stat_at(int dir_fd, const char *name, bool fresh, struct file_stat *stat)
{
    struct statx found;
    int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | (fresh ? AT_STATX_FORCE_SYNC : 0);
    if (statx(dir_fd, name, flags, STATX_BASIC_STATS | STATX_BTIME, &found) < 0)
        return errno ? -errno : -EIO;
    *stat = (struct file_stat){
        .identity = {found.stx_ino, found.stx_mask & STATX_BTIME ? to_ns(found.stx_btime) : 0},
        .device = found.stx_dev_major << KERNEL_MINOR_BITS | found.stx_dev_minor,
        .size = found.stx_size,
        .modified_ns = to_ns(found.stx_mtime),
        .changed_ns = to_ns(found.stx_ctime),
        .links = found.stx_nlink,
        .owner = found.stx_uid,
        .mode = found.stx_mode,
    };
    return 0;
}

char *path_of_descriptor(int fd)
{
    char link[32];
    char target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t len = readlink(link, target, sizeof target);
    return len > 0 ? xstrndup(target, (size_t)len) : NULL;
}

char *path_join(const char *folder, const char *name)
{
    char *path = xmalloc(strlen(folder) + strlen(name) + 2);
    char *end = stpcpy(path, folder);
    if (end == path || end[-1] != '/')
        *end++ = '/';
    memcpy(end, name, strlen(name) + 1);
    return path;
}

char *path_absolute(const char *path)
{
    AUTO_FREE char *here = *path == '/' ? NULL : get_current_dir_name();
    char *absolute = here ? path_join(here, path) : xstrdup(path);
    for (size_t len = strlen(absolute); len > 1 && absolute[len - 1] == '/'; len--)
        absolute[len - 1] = '\0';
    return absolute;
}

char *path_clean(const char *path)
{
    AUTO_BUF clean = {0};
    for (struct span rest = span_of(path); rest.len;) {
        struct span name = take_until(&rest, '/');
        if (span_equal(name, SPAN("..")))
            clean.len = path_folder(buf_text(&clean)).len;
        else if (name.len && !span_equal(name, SPAN(".")))
            buf_printf(&clean, "/%.*s", SPAN_ARG(name));
    }
    return xstrdup(clean.len ? buf_text(&clean) : "/");
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct span path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return span_between(path, slash ? slash : path);
}

bool path_is_within(const char *path, const char *folder)
{
    size_t len = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, len) == 0 && (!path[len] || path[len] == '/');
}

/* Preloaded into the agent to imitate kernel limits and odd file systems.
 *
 * A fault is on while a file of its name exists in $SHIM_DIR. When it changes a result, the shim creates
 * NAME.fired there. tests/harness/shim.py is the other end. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REAL(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))
#define SHARED_INODE 4242

static const char *switch_path(char path[PATH_MAX], const char *fault, const char *suffix)
{
    snprintf(path, PATH_MAX, "%s/%s%s", getenv("SHIM_DIR"), fault, suffix);
    return path;
}

static bool is_on(const char *fault)
{
    char path[PATH_MAX];
    return access(switch_path(path, fault, ""), F_OK) == 0;
}

static bool fires(const char *fault)
{
    char path[PATH_MAX];
    if (!is_on(fault))
        return false;
    mknod(switch_path(path, fault, ".fired"), S_IFREG | 0600, 0);
    return true;
}

static bool is_open_on(int fd, const char *part_of_path)
{
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, part_of_path);
}

static int fail(int error)
{
    errno = error;
    return -1;
}

/* The switch's own length is the size to report. */
static void report_stale_size(struct statx *found)
{
    char path[PATH_MAX];
    struct stat cached;
    if (stat(switch_path(path, "stale_size", ""), &cached) == 0 && (off_t)found->stx_size > cached.st_size &&
        fires("stale_size"))
        found->stx_size = (__u64)cached.st_size;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */
int statx(int folder, const char *name, int flags, unsigned mask, struct statx *found)
{
    if (REAL(statx)(folder, name, flags, mask, found) < 0)
        return -1;
    if (fires("other_device"))
        found->stx_dev_minor++;
    if (fires("no_birth_time"))
        found->stx_mask &= ~STATX_BTIME;
    if (!S_ISREG(found->stx_mode))
        return 0;
    if (fires("one_inode"))
        found->stx_ino = SHARED_INODE;
    report_stale_size(found);
    return 0;
}

int inotify_init1(int flags)
{
    return fires("no_instances") ? fail(EMFILE) : REAL(inotify_init1)(flags);
}

int inotify_add_watch(int fd, const char *path, uint32_t mask)
{
    if (fires("no_watches"))
        return fail(ENOSPC);
    /* As with writes made by another machine: the watch is there, and says nothing. */
    return REAL(inotify_add_watch)(fd, path, fires("no_events") || is_on("nfs") ? IN_UNMOUNT : mask);
}

int fstatfs(int fd, struct statfs *system)
{
    int result = ((typeof(&fstatfs))dlsym(RTLD_NEXT, "fstatfs64"))(fd, system);
    if (result == 0 && fires("nfs"))
        system->f_type = NFS_SUPER_MAGIC;
    return result;
}

ssize_t pread64(int fd, void *into, size_t len, off64_t offset)
{
    if (is_on("read_error") && is_open_on(fd, ".log") && fires("read_error"))
        return fail(EIO);
    return REAL(pread64)(fd, into, len, offset);
}

ssize_t pwrite64(int fd, const void *bytes, size_t len, off64_t offset)
{
    return fires("full_disk") ? fail(ENOSPC) : REAL(pwrite64)(fd, bytes, len, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

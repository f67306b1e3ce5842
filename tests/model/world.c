#include "tests/model/model.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#define DESCRIPTORS_USED_MAX 64
#define EPOCH_NS (1700000000 * NS_PER_SECOND)

struct world world;

/* Which inode numbers repeat must not depend on the real file system, or a seed could not be run again. A
 * file's virtual number is its place here plus one, and the lowest free one is taken, as on ext4. */
struct inode {
    uint64_t real;
    int64_t birth_ns;
    bool unlinked;
};

static VEC(struct inode) inodes;

static struct inode *inode_of(uint64_t real)
{
    VEC_FOREACH (inode, &inodes)
        if (inode->real == real)
            return inode;
    return NULL;
}

static bool is_open(uint64_t real)
{
    struct stat stat;
    for (int fd = 0; fd < DESCRIPTORS_USED_MAX; fd++)
        if (fstat(fd, &stat) == 0 && stat.st_ino == real && !stat.st_nlink)
            return true;
    return false;
}

static void note_birth(uint64_t real, int64_t now)
{
    struct inode *former = inode_of(real);
    if (former)
        former->real = 0;
    VEC_FOREACH (inode, &inodes) {
        if (inode->unlinked && !is_open(inode->real)) {
            *inode = (struct inode){real, now, false};
            return;
        }
    }
    VEC_PUSH(&inodes, (struct inode){real, now, false});
}

void world_reset(uint64_t seed)
{
    VEC_FREE(&inodes);
    world = (struct world){.seed = seed, .random = seed << 24, .now = 1000 * SECONDS, .traces = world.traces};
    world.has_birth_times = !one_in(6);
    world.has_inotify = !one_in(6);
}

unsigned below(unsigned limit)
{
    world.random++;
    return (unsigned)(hash_bytes(MAP_KEY(world.random), 0) % limit);
}

bool one_in(unsigned odds)
{
    return below(odds) == 0;
}

void trace(const char *format, ...)
{
    if (!world.traces)
        return;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    fprintf(stderr, "%10.3f %s\n", (double)world.now / SECONDS, text);
}

void give_up(const char *what)
{
    fprintf(stderr, "model: %s failed (%s) with SEED=%llu\n", what, strerror(errno),
            (unsigned long long)world.seed);
    abort();
}

/* The linker sends the tracker's calls of X to __wrap_X; see model.mk. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
struct route;
int64_t __wrap_clock_wall_ns(void);
int __wrap_statx(int dir_fd, const char *name, int flags, unsigned mask, struct statx *found);
int __real_statx(int dir_fd, const char *name, int flags, unsigned mask, struct statx *found);
struct dirent *__wrap_readdir64(DIR *folder);
struct dirent *__real_readdir64(DIR *folder);
int __wrap_inotify_init1(int flags);
int __real_inotify_init1(int flags);
bool __wrap_parcels_have_room(const struct tracker *tracker, const struct route *route);
bool __real_parcels_have_room(const struct tracker *tracker, const struct route *route);

int64_t __wrap_clock_wall_ns(void)
{
    return EPOCH_NS + world.now * NS_PER_MS;
}

int __wrap_statx(int dir_fd, const char *name, int flags, unsigned mask, struct statx *found)
{
    int result = __real_statx(dir_fd, name, flags, mask, found);
    if (result < 0)
        return result;
    const struct inode *inode = S_ISREG(found->stx_mode) ? inode_of(found->stx_ino) : NULL;
    const int64_t *birth = inode ? &inode->birth_ns : NULL;
    found->stx_ino = inode ? (uint64_t)(inode - inodes.items) + 1 : found->stx_ino;
    found->stx_mask &= ~STATX_BTIME;
    found->stx_ctime = found->stx_mtime;
    if (birth && world.has_birth_times) {
        found->stx_mask |= STATX_BTIME;
        found->stx_btime =
            (struct statx_timestamp){.tv_sec = *birth / NS_PER_SECOND, .tv_nsec = *birth % NS_PER_SECOND};
    }
    return 0;
}

struct dirent *__wrap_readdir64(DIR *folder)
{
    struct dirent *entry = __real_readdir64(folder);
    const struct inode *inode = entry ? inode_of(entry->d_ino) : NULL;
    if (inode)
        entry->d_ino = (uint64_t)(inode - inodes.items) + 1;
    return entry;
}

/* One instance serves every run, for closing one takes the kernel many milliseconds. */
int __wrap_inotify_init1(int flags)
{
    static int shared = -1;
    if (!world.has_inotify) {
        errno = EMFILE;
        return -1;
    }
    if (shared < 0)
        shared = __real_inotify_init1(flags);
    char events[4 * KIB];
    while (read(shared, events, sizeof events) > 0)
        continue;
    return dup(shared);
}

bool __wrap_parcels_have_room(const struct tracker *tracker, const struct route *route)
{
    return !world.outlet_is_full && __real_parcels_have_room(tracker, route);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void write_and_stamp(const char *path, int flags, struct span bytes)
{
    world.now++;
    int64_t now = __wrap_clock_wall_ns();
    struct timespec time = {now / NS_PER_SECOND, now % NS_PER_SECOND};
    int fd = open(path, O_WRONLY | O_APPEND | flags, 0600);
    struct stat stat = {0};
    require(fd >= 0 && write(fd, bytes.data, bytes.len) == (ssize_t)bytes.len &&
                futimens(fd, (struct timespec[]){time, time}) == 0 && fstat(fd, &stat) == 0,
            path);
    close(fd);
    if (flags & O_CREAT)
        note_birth(stat.st_ino, now);
}

void disk_create(const char *path)
{
    trace("create %s", path);
    write_and_stamp(path, O_CREAT | O_EXCL, SPAN(""));
}

void disk_append(const char *path, struct span bytes)
{
    trace("append %zu bytes to %s", bytes.len, path);
    write_and_stamp(path, 0, bytes);
}

void disk_truncate(const char *path)
{
    trace("truncate %s", path);
    write_and_stamp(path, O_TRUNC, SPAN(""));
}

void disk_rename(const char *from, const char *to)
{
    trace("rename %s to %s", from, to);
    world.now++;
    require(rename(from, to) == 0, from);
}

void disk_unlink(const char *path)
{
    trace("unlink %s", path);
    world.now++;
    struct stat found = {0};
    require(stat(path, &found) == 0 && unlink(path) == 0, path);
    ((struct inode *)allocated(inode_of(found.st_ino)))->unlinked = true;
}

void disk_copy_time(const char *from, const char *to)
{
    struct stat found;
    require(stat(from, &found) == 0 &&
                utimensat(AT_FDCWD, to, (struct timespec[]){found.st_atim, found.st_mtim}, 0) == 0,
            to);
}

static int remove_entry(const char *path, UNUSED const struct stat *stat, UNUSED int type,
                        UNUSED struct FTW *walk)
{
    return remove(path);
}

void disk_remove_tree(const char *path)
{
    require(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT, path);
}

#include "agent/track/watch.h"

#include "agent/track/entry.h"
#include "agent/track/file.h"
#include "agent/track/folder.h"

#include <dirent.h>
#include <errno.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#define EVENTS \
    (IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK)
/* After events, the next are left to gather for this long: a wake-up costs more than they do. */
#define EVENTS_REST 4
#define READS_PER_STEP 16
/* Rescans that events ask for gather too. */
#define RESCAN_DELAY 100

COUNTER(overflows, "logonce_agent_inotify_overflows_total", "Times that the kernel dropped file events.");

/* Writes made by other machines raise no event here. */
static bool is_remote(int fd)
{
    static const uint32_t types[] = {
        0x6969 /* NFS */,        0x517b /* SMB */,     0xff534d42 /* CIFS */,   0xfe534d42 /* SMB2 */,
        0x65735546 /* FUSE */,   0x01021997 /* 9p */,  0x00c36400 /* Ceph */,   0x01161970 /* GFS2 */,
        0x7461636f /* OCFS2 */,  0x5346414f /* AFS */, 0x0bd00bd0 /* Lustre */, 0x47504653 /* GPFS */,
        0x786f4256 /* vboxsf */,
    };
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return true;
    for (size_t i = 0; i < LENGTH_OF(types); i++)
        if ((uint32_t)system.f_type == types[i])
            return true;
    return false;
}

static int add_watch(struct tracker *tracker, const char *path)
{
    if (tracker->inotify_fd < 0)
        tracker->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int watch = tracker->inotify_fd < 0 ? -1 : inotify_add_watch(tracker->inotify_fd, path, EVENTS);
    if (watch < 0 && errno != ENOENT && errno != ENOTDIR && !tracker->told_of_watch_limit) {
        log_warn("cannot watch %s: %s; directories without a watch are read every second instead", path,
                 errno == ENOSPC ? "the limit fs.inotify.max_user_watches is reached"
                 : errno == EMFILE
                     ? "the limit fs.inotify.max_user_instances, or that on open files, is reached"
                     : strerror(errno));
        tracker->told_of_watch_limit = true;
    }
    return watch;
}

void watch_add(struct tracker *tracker, struct folder *folder, int fd)
{
    int watch = tracker_follows(tracker) ? add_watch(tracker, folder->path) : -1;
    if (watch < 0 || watch != folder->watch) {
        watch_remove(tracker, folder);
        /* A directory that is mounted in two places has one watch, which can serve only one. */
        if (watch >= 0 && !map_get(&tracker->folders_by_watch, MAP_KEY(watch))) {
            folder->watch = watch;
            map_put(&tracker->folders_by_watch, MAP_KEY(watch), folder);
        }
        folder->polled = folder->watch < 0 || is_remote(fd);
    }
    tracker->polls_folders |= folder->polled;
}

void watch_remove(struct tracker *tracker, struct folder *folder)
{
    if (folder->watch < 0)
        return;
    inotify_rm_watch(tracker->inotify_fd, folder->watch);
    map_remove(&tracker->folders_by_watch, MAP_KEY(folder->watch));
    folder->watch = -1;
}

void watch_close(struct tracker *tracker)
{
    if (tracker->inotify_fd >= 0)
        close(tracker->inotify_fd);
    map_clear(&tracker->folders_by_watch, NULL);
}

static void rescan_soon(struct tracker *tracker)
{
    tracker->rescan_at = MIN(tracker->rescan_at, tracker->now + RESCAN_DELAY);
}

static void folder_went(struct tracker *tracker, struct folder *folder, uint32_t how)
{
    if (folder->is_root)
        rescan_soon(tracker);
    AUTO_FREE char *path = xstrdup(folder->path);
    if (how & (IN_MOVE_SELF | IN_MOVED_FROM))
        folder_drop_tree(tracker, path);
    else
        folder_drop(tracker, folder);
    /* The event may be older than a new directory of the same name. */
    struct folder *parent = map_get(&tracker->folders, path_folder(path));
    if (parent)
        entry_visit(tracker, &(struct entry){.folder = parent, .name = path_name(path), .folder_fd = -1});
}

/* Names may be stale by the time that an event is read, so the file that went is asked, too. */
static void name_went(struct tracker *tracker, struct folder *folder, const struct inotify_event *event)
{
    struct file *file = file_named(folder, event->name);
    if (file && !file_is_at(file, file->path))
        file_left(tracker, file, event->mask & IN_DELETE);
    AUTO_FREE char *path = event->mask & IN_ISDIR ? path_join(folder->path, event->name) : NULL;
    struct folder *child = path ? map_get(&tracker->folders, span_of(path)) : NULL;
    if (child)
        folder_went(tracker, child, event->mask);
}

static void take_event(struct tracker *tracker, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        log_warn(
            "the kernel dropped file events (fs.inotify.max_queued_events); reading every directory again");
        metric_add(&overflows, 1);
        tracker->rescan_at = tracker->now;
    }
    struct folder *folder = map_get(&tracker->folders_by_watch, MAP_KEY(event->wd));
    if (!folder)
        return;
    struct file *file = event->len ? file_named(folder, event->name) : NULL;
    if (event->mask & (IN_IGNORED | IN_MOVE_SELF))
        folder_went(tracker, folder, event->mask);
    else if (!event->len)
        folder_scan_soon(tracker, folder);
    else if (event->mask & (IN_DELETE | IN_MOVED_FROM))
        name_went(tracker, folder, event);
    else if (file && event->mask & (IN_MODIFY | IN_ATTRIB))
        file_stirred(tracker, file);
    else if (!(event->mask & IN_MODIFY))
        entry_visit(tracker, &(struct entry){.folder = folder,
                                             .name = event->name,
                                             .folder_fd = -1,
                                             .moved_here = event->mask & IN_MOVED_TO});
}

void watch_read_events(struct tracker *tracker)
{
    char events[32 * KIB] __attribute__((aligned(__alignof__(struct inotify_event))));
    for (int reads = 0; tracker->inotify_fd >= 0 && reads < READS_PER_STEP; reads++) {
        ssize_t len = read(tracker->inotify_fd, events, sizeof events);
        for (ssize_t at = 0; at < len;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            take_event(tracker, event);
            at += (ssize_t)(sizeof *event + event->len);
        }
        if (len > 0)
            tracker->events_rest_until = tracker->now + EVENTS_REST;
        if (len < (ssize_t)sizeof events / 2)
            return;
    }
}

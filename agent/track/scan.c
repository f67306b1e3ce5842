#include "agent/track/scan.h"

#include "agent/track/entry.h"
#include "agent/track/file.h"
#include "agent/track/folder.h"
#include "agent/track/olddirs.h"
#include "agent/track/orphans.h"
#include "agent/track/watch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define ENTRIES_PER_STEP 1024

static DIR *open_listing(struct tracker *tracker, struct folder *folder)
{
    int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct file_stat stat;
    if (stat_at(fd, "", false, &stat) == 0)
        folder->identity = stat.identity;
    /* Watch first, then read: what is made in between is seen twice, not never. */
    watch_add(tracker, folder, fd);
    FOLDER_FOREACH (file, folder)
        file->is_listed = false;
    return allocated(fdopendir(fd));
}

static void finish_listing(struct tracker *tracker, struct folder *folder, int error)
{
    if (tracker->listing)
        closedir(tracker->listing);
    tracker->listing = NULL;
    link_remove(&folder->to_scan);
    if (error == ENOENT || error == ENOTDIR || error == ELOOP) {
        folder_drop(tracker, folder);
        return;
    }
    if (error) {
        notice_give(tracker, folder->path, true, strerror(error));
        return;
    }
    FOLDER_FOREACH (file, folder)
        if (!file->is_listed)
            file_left(tracker, file, false);
    if (folder->scan_again)
        folder_scan_soon(tracker, folder);
    folder->scan_again = false;
}

static void read_one_entry(struct tracker *tracker, struct folder *folder)
{
    if (!tracker->listing)
        tracker->listing = open_listing(tracker, folder);
    if (tracker->listing)
        errno = 0;
    const struct dirent *found = tracker->listing ? readdir(tracker->listing) : NULL;
    if (!found)
        finish_listing(tracker, folder, errno);
    else if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
        entry_visit(tracker, &(struct entry){folder, found->d_name, dirfd(tracker->listing), found->d_type,
                                             found->d_ino, false});
}

static void finish_full_scan(struct tracker *tracker)
{
    folders_sweep(tracker);
    if (!tracker->scans_done)
        entry_visit_strays(tracker);
    tracker->scans_done = tracker->scans_begun;
    orphans_sweep_used_ids(tracker);
    MAP_FOREACH (entry, &tracker->feeds)
        ((struct feed *)entry->value)->is_first_start = false;
    if (tracker_follows(tracker))
        tracker->rescan_at = MIN(tracker->rescan_at, tracker->now + tracker->config->rescan_interval);
}

void scan_begin(struct tracker *tracker)
{
    tracker->rescan_at = NEVER;
    tracker->scans_begun++;
    entry_visit_roots(tracker);
}

static void start_what_is_due(struct tracker *tracker)
{
    if (tracker->now >= tracker->rescan_at) {
        olddirs_refresh(tracker);
        scan_begin(tracker);
    } else if (tracker->now >= tracker->poll_at) {
        tracker->poll_at = NEVER;
        MAP_FOREACH (entry, &tracker->folders)
            if (((struct folder *)entry->value)->polled)
                folder_scan_soon(tracker, entry->value);
    }
}

void scan_step(struct tracker *tracker)
{
    if (!scan_is_under_way(tracker))
        start_what_is_due(tracker);
    if (!scan_is_under_way(tracker))
        return;
    for (int count = 0; count < ENTRIES_PER_STEP && !list_is_empty(&tracker->to_scan); count++)
        read_one_entry(tracker, LIST_HEAD_OF(&tracker->to_scan, struct folder, to_scan));
    if (!list_is_empty(&tracker->to_scan))
        return;
    if (tracker->scans_done != tracker->scans_begun)
        finish_full_scan(tracker);
    /* Counted from the end, so that slow scans leave time for everything else. */
    if (tracker->polls_folders && tracker_follows(tracker))
        tracker->poll_at = MIN(tracker->poll_at, tracker->now + POLL_EVERY);
}

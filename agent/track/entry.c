#include "agent/track/entry.h"

#include "agent/find/glob.h"
#include "agent/find/lineage.h"
#include "agent/track/feed.h"
#include "agent/track/file.h"
#include "agent/track/folder.h"
#include "agent/track/stream.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define UNTRUSTED_LINK "a link made by an unprivileged user leads to it, and that user may not read it"

/* The strongest claim that any source has on a regular file. */
struct bid {
    struct feed *feed;
    enum claim claim;
    char *shown_path;
    bool is_barred;
};

static void bid_free(struct bid *bid)
{
    free(bid->shown_path);
}

static void offer(struct bid *bid, const struct view *view, enum claim claim, const char *shown_path,
                  const struct file_stat *stat)
{
    if (stat && !reach_allows(view->reach, stat)) {
        bid->is_barred = true;
        return;
    }
    if (bid->feed && (claim > bid->claim || (claim == bid->claim && view->feed->source >= bid->feed->source)))
        return;
    free(bid->shown_path);
    *bid = (struct bid){view->feed, claim, xstrdup(shown_path), bid->is_barred};
}

/* Without `stat`, whether a link may lead there is not asked. */
static struct bid collect_bids(struct tracker *tracker, const struct entry *entry,
                               const struct file_stat *stat)
{
    struct bid bid = {0};
    VEC_FOREACH (view, &entry->folder->views) {
        AUTO_FREE char *path = path_join(view->path, entry->name);
        enum claim claim;
        if (!feed_claims(view->feed, path, &claim))
            continue;
        struct view owner = {.feed = feed_owning(tracker, view->feed, path, &claim), .reach = view->reach};
        offer(&bid, &owner, claim, path, stat);
    }
    enum claim claim = CLAIM_MATCHED;
    for (struct lineage lineage = lineage_of(entry->name); entry->folder->link_targets.count;) {
        const struct view *view = map_get(&entry->folder->link_targets, span_of(lineage.name));
        if (view && (lineage.certain || lineage.compressed))
            offer(&bid, view, lineage.certain ? claim : CLAIM_HEIR_ONLY, view->path, stat);
        claim = CLAIM_SIBLING;
        if (!lineage_next(&lineage))
            break;
    }
    return bid;
}

/* A followed file stays followed under any name, for as long as its source wants it. */
static struct feed *feed_of_renamed(const struct tracker *tracker, const struct file_stat *stat,
                                    const char *path)
{
    const struct file *file = file_with_stat(tracker, stat);
    if (file)
        return file->feed;
    const struct stream *stream = stream_missing_from(tracker, stat->identity, path);
    return stream && feed_wants(stream->feed, stream->path) ? stream->feed : NULL;
}

static void visit_file(struct tracker *tracker, const struct entry *entry, const char *path,
                       const struct file_stat *stat)
{
    CLEANUP(bid_free) struct bid bid = collect_bids(tracker, entry, stat);
    struct sighting sighting = {entry->folder, path,  bid.shown_path,   bid.feed,
                                bid.claim,     *stat, entry->moved_here};
    if (!bid.feed) {
        sighting.feed = feed_of_renamed(tracker, stat, path);
        sighting.claim = CLAIM_RENAMED;
        sighting.shown_path = path;
    }
    if (sighting.feed)
        file_sighted(tracker, &sighting);
    else if (bid.is_barred)
        notice_give(tracker, path, false, UNTRUSTED_LINK);
}

static void walk_into(struct tracker *tracker, const char *real, struct view view, unsigned selected,
                      bool by_link)
{
    if (strcmp(real, tracker->real_state_dir) == 0)
        return;
    struct folder *folder = selected & GLOB_LEADS_ON ? folder_add_view(tracker, real, view) : NULL;
    if (folder)
        folder->is_root |= by_link;
    else
        notice_give(tracker, view.path, false,
                    selected & GLOB_LEADS_ON ? "it leads to a directory that is walked already"
                                             : "it is a directory, and the pattern names files");
}

static void follow_link(struct tracker *tracker, const struct entry *entry, struct view view,
                        unsigned selected)
{
    AUTO_FREE char *real = NULL;
    struct file_stat stat;
    int result = resolve_path(entry->folder->path, entry->name, &view.reach, &real, &stat);
    if (result == 0 && S_ISDIR(stat.mode)) {
        walk_into(tracker, real, view, selected, true);
    } else if (!(selected & GLOB_WANTED)) {
        return;
    } else if (result < 0) {
        notice_give(tracker, view.path, result == -EACCES,
                    result == -ENOENT ? "it is a link to nothing" : strerror(-result));
    } else if (stat.mode && !S_ISREG(stat.mode)) {
        notice_give(tracker, view.path, false, "it is a link to something that is not a regular file");
    } else if (stat.mode && !reach_allows(view.reach, &stat)) {
        if (!(source_selects(view.feed->source, real) & GLOB_WANTED))
            notice_give(tracker, view.path, false,
                        "it is a link made by an unprivileged user, to a file that the user may not read");
    } else {
        if (!stat.mode)
            notice_give(tracker, view.path, false, "it is a link to nothing");
        folder_add_link_target(tracker, real, view)->is_root = true;
    }
}

static void visit_other(struct tracker *tracker, const struct entry *entry, const char *path,
                        const struct file_stat *stat)
{
    /* By number, for a link may add a view to this very folder. */
    for (size_t i = 0; i < entry->folder->views.count; i++) {
        struct view view = entry->folder->views.items[i];
        AUTO_FREE char *seen_as = path_join(view.path, entry->name);
        if (view.seen_in_scan != tracker->scans_begun && entry->inode)
            continue;
        bool is_olddir =
            looks_like_olddir(span_of(entry->name)) || map_get(&view.feed->olddirs, span_of(seen_as));
        unsigned selected = source_selects(view.feed->source, seen_as) | (is_olddir ? GLOB_LEADS_ON : 0);
        view.path = seen_as;
        if (selected && S_ISDIR(stat->mode)) {
            reach_enter(&view.reach, stat);
            walk_into(tracker, path, view, selected, false);
        } else if (selected && S_ISLNK(stat->mode)) {
            follow_link(tracker, entry, view, selected);
        } else if (selected & GLOB_WANTED) {
            notice_give(tracker, seen_as, false, "it is not a regular file");
        }
    }
}

/* Most names in a directory such as /var/log or /tmp are none of ours, and cost no system call. */
static bool is_of_no_interest(struct tracker *tracker, const struct entry *entry)
{
    if (strncmp(entry->name, ".nfs", 4) == 0)
        return true;
    if (entry->type != DT_REG || stream_of_inode(tracker, entry->inode))
        return false;
    CLEANUP(bid_free) struct bid bid = collect_bids(tracker, entry, NULL);
    return !bid.feed;
}

void entry_visit(struct tracker *tracker, const struct entry *entry)
{
    struct folder *folder = entry->folder;
    struct file *known = file_named(folder, entry->name);
    if (!known && is_of_no_interest(tracker, entry))
        return;
    AUTO_FREE char *path = entry->folder_fd < 0 ? path_join(folder->path, entry->name) : NULL;
    struct file_stat stat;
    int result =
        stat_at(path ? AT_FDCWD : entry->folder_fd, path ? path : entry->name, folder->polled, &stat);
    if (result == 0 && known && known->claim_is_current && known == file_with_stat(tracker, &stat)) {
        file_seen_again(tracker, known, &stat);
        return;
    }
    if (!path)
        path = path_join(folder->path, entry->name);
    if (result < 0 && result != -ENOENT) {
        notice_give(tracker, path, true, strerror(-result));
        if (known)
            known->is_listed = true;
    } else if (result == 0 && S_ISREG(stat.mode)) {
        visit_file(tracker, entry, path, &stat);
    } else if (result == 0) {
        visit_other(tracker, entry, path, &stat);
    }
    /* Whatever is there now, it is not the file that was. */
    known = file_named(folder, entry->name);
    if (known && result == 0 && known != file_with_stat(tracker, &stat))
        file_left(tracker, known, false);
}

static void visit_root(struct tracker *tracker, struct feed *feed, const char *pattern)
{
    AUTO_FREE char *path = glob_root(pattern);
    for (;;) {
        AUTO_FREE char *real = NULL;
        struct view view = {.feed = feed, .path = *path ? path : "/"};
        struct file_stat stat;
        int result = resolve_path("/", path, &view.reach, &real, &stat);
        if (result == 0 && S_ISDIR(stat.mode)) {
            walk_into(tracker, real, view, GLOB_LEADS_ON, true);
            return;
        }
        if (result == -EACCES || result == -EIO)
            notice_give(tracker, pattern, true, strerror(-result));
        if (!*path || result == -EACCES)
            return;
        path[path_folder(path).len] = '\0';
    }
}

void entry_visit_roots(struct tracker *tracker)
{
    VEC_FOREACH (source, &tracker->config->sources) {
        struct feed *feed = feed_named(tracker, source->name);
        VEC_FOREACH (pattern, &source->paths)
            visit_root(tracker, feed, *pattern);
        MAP_FOREACH (olddir, &feed->olddirs)
            visit_root(tracker, feed, olddir->key);
    }
}

void entry_visit_strays(struct tracker *tracker)
{
    LIST_FOREACH (stream, &tracker->orphans, struct stream, orphaned) {
        if (stream->fate != FATE_MISSING || stream->settled || !feed_wants(stream->feed, stream->path))
            continue;
        AUTO_FREE char *path = xstrdup(stream_file_path(stream));
        struct sighting sighting = {
            .path = path, .shown_path = path, .feed = stream->feed, .claim = CLAIM_RENAMED};
        if (stat_at(AT_FDCWD, path, false, &sighting.stat) == 0 && S_ISREG(sighting.stat.mode) &&
            stream_missing_from(tracker, sighting.stat.identity, path) == stream)
            file_sighted(tracker, &sighting);
    }
}

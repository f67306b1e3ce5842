#include "agent/track/folder.h"

#include "agent/track/file.h"
#include "agent/track/watch.h"

#include <dirent.h>

/* Links between directories can give one directory any number of paths. */
#define VIEWS_PER_FEED_MAX 16

static bool is_being_listed(const struct tracker *tracker, const struct folder *folder)
{
    return tracker->listing && folder->to_scan.previous == &tracker->to_scan.ends;
}

void folder_scan_soon(struct tracker *tracker, struct folder *folder)
{
    if (!link_is_listed(&folder->to_scan))
        list_append(&tracker->to_scan, &folder->to_scan);
    else if (is_being_listed(tracker, folder))
        folder->scan_again = true;
}

static struct folder *folder_at(struct tracker *tracker, struct span real)
{
    struct folder *folder = map_get(&tracker->folders, real);
    if (!folder) {
        folder = xmalloc(sizeof *folder);
        *folder = (struct folder){.path = xstrndup(real.data, real.len), .watch = -1};
        map_put(&tracker->folders, real, folder);
    }
    return folder;
}

static void visit(struct tracker *tracker, struct folder *folder, bool is_news)
{
    if (is_news || folder->seen_in_scan != tracker->scans_begun)
        folder_scan_soon(tracker, folder);
    folder->seen_in_scan = tracker->scans_begun;
}

struct folder *folder_add_view(struct tracker *tracker, const char *real, struct view view)
{
    struct folder *folder = folder_at(tracker, span_of(real));
    size_t of_this_feed = 0;
    VEC_FOREACH (known, &folder->views) {
        if (known->feed != view.feed)
            continue;
        if (strcmp(known->path, view.path) == 0) {
            /* Each view is scanned once in a full scan, for it is what leads on to the directories below. */
            visit(tracker, folder, known->seen_in_scan != tracker->scans_begun);
            known->seen_in_scan = tracker->scans_begun;
            known->reach = view.reach;
            return folder;
        }
        if (path_is_within(view.path, known->path) || ++of_this_feed == VIEWS_PER_FEED_MAX)
            return NULL;
    }
    view.path = xstrdup(view.path);
    view.seen_in_scan = tracker->scans_begun;
    VEC_PUSH(&folder->views, view);
    FOLDER_FOREACH (file, folder)
        file->claim_is_current = false;
    visit(tracker, folder, true);
    return folder;
}

static void view_free(void *view)
{
    free(((struct view *)view)->path);
    free(view);
}

struct folder *folder_add_link_target(struct tracker *tracker, const char *real, struct view view)
{
    struct span parent = path_folder(real);
    struct folder *folder = folder_at(tracker, parent.len ? parent : SPAN("/"));
    struct view *known = map_get(&folder->link_targets, span_of(path_name(real)));
    visit(tracker, folder, !known);
    if (!known) {
        known = xcalloc(1, sizeof *known);
        map_put(&folder->link_targets, span_of(path_name(real)), known);
        struct file *target = file_named(folder, path_name(real));
        if (target)
            target->claim_is_current = false;
    }
    /* Of several links to one file, the first in each scan speaks for it. */
    if (!known->path || known->seen_in_scan != tracker->scans_begun) {
        free(known->path);
        *known = (struct view){view.feed, xstrdup(view.path), view.reach, tracker->scans_begun};
    }
    return folder;
}

/* Keeps the views seen in scan number `since` or later. */
static void drop_views(struct folder *folder, uint64_t since)
{
    size_t kept = 0;
    VEC_FOREACH (view, &folder->views) {
        if (view->seen_in_scan >= since)
            folder->views.items[kept++] = *view;
        else
            free(view->path);
    }
    folder->views.count = kept;
    MAP_FOREACH (entry, &folder->link_targets)
        if (((struct view *)entry->value)->seen_in_scan < since)
            view_free(map_remove(&folder->link_targets, map_entry_key(entry)));
}

void folder_drop(struct tracker *tracker, struct folder *folder)
{
    if (is_being_listed(tracker, folder)) {
        closedir(tracker->listing);
        tracker->listing = NULL;
    }
    FOLDER_FOREACH (file, folder)
        file_left(tracker, file, false);
    watch_remove(tracker, folder);
    drop_views(folder, UINT64_MAX);
    link_remove(&folder->to_scan);
    map_remove(&tracker->folders, span_of(folder->path));
    index_free(&folder->files);
    map_clear(&folder->link_targets, NULL);
    VEC_FREE(&folder->views);
    free(folder->path);
    free(folder);
}

void folder_drop_tree(struct tracker *tracker, const char *real)
{
    AUTO_FREE char *top = xstrdup(real);
    MAP_FOREACH (entry, &tracker->folders)
        if (path_is_within(entry->key, top))
            folder_drop(tracker, entry->value);
}

void folders_sweep(struct tracker *tracker)
{
    MAP_FOREACH (entry, &tracker->folders) {
        struct folder *folder = entry->value;
        drop_views(folder, tracker->scans_begun);
        if (!folder->views.count && !folder->link_targets.count)
            folder_drop(tracker, folder);
    }
    MAP_FOREACH (entry, &tracker->notices)
        if (((struct notice *)entry->value)->seen_in_scan != tracker->scans_begun)
            free(map_remove(&tracker->notices, map_entry_key(entry)));
}

void folders_forget_views(struct tracker *tracker)
{
    MAP_FOREACH (entry, &tracker->folders)
        drop_views(entry->value, UINT64_MAX);
}

void folders_free_all(struct tracker *tracker)
{
    folder_drop_tree(tracker, "/");
    map_clear(&tracker->folders, NULL);
    map_clear(&tracker->notices, free);
}

void notice_give(struct tracker *tracker, const char *path, bool is_failure, const char *reason)
{
    struct notice *notice = map_get(&tracker->notices, span_of(path));
    if (!notice || strcmp(notice->reason, reason) != 0) {
        if (is_failure)
            log_error("cannot read %s: %s", path, reason);
        else
            log_info("passing over %s: %s", path, reason);
        notice = xrealloc(notice, sizeof *notice + strlen(reason) + 1);
        notice->is_failure = is_failure;
        memcpy(notice->reason, reason, strlen(reason) + 1);
        map_put(&tracker->notices, span_of(path), notice);
    }
    notice->seen_in_scan = tracker->scans_begun;
}

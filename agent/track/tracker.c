#include "agent/track/descriptors.h"
#include "agent/track/feed.h"
#include "agent/track/file.h"
#include "agent/track/folder.h"
#include "agent/track/follow.h"
#include "agent/track/heirs.h"
#include "agent/track/olddirs.h"
#include "agent/track/orphans.h"
#include "agent/track/parcels.h"
#include "agent/track/scan.h"
#include "agent/track/schedule.h"
#include "agent/track/state.h"
#include "agent/track/store.h"
#include "agent/track/stream.h"
#include "agent/track/watch.h"

#include <fcntl.h>
#include <signal.h>
#include <systemd/sd-id128.h>

#define TURNS_PER_STEP 512
/* Blocks leave at the end of a step, so a step reads no more than this. */
#define BYTES_PER_STEP (1 * MIB)

struct tracker *tracker_open(const struct agent_config *config, enum tracker_mode mode, struct outlet outlet,
                             int64_t now)
{
    struct tracker *tracker = xmalloc(sizeof *tracker);
    *tracker = (struct tracker){.config = config,
                                .mode = mode,
                                .outlet = outlet,
                                .now = now,
                                .opened_ns = clock_wall_ns(),
                                .open_max = descriptors_allowed(),
                                .save_at = NEVER,
                                .rescan_at = now,
                                .poll_at = NEVER,
                                .inotify_fd = -1};
    /* Somebody who opens a file while we try its lease would have the kernel send us this. */
    signal(SIGIO, SIG_IGN);
    sd_id128_t machine;
    if (sd_id128_get_machine(&machine) >= 0)
        sd_id128_to_string(machine, tracker->machine_id);
    if (!state_open(tracker)) {
        tracker_close(tracker);
        return NULL;
    }
    char *state_dir = realpath(config->state_dir, NULL);
    tracker->real_state_dir = state_dir ? state_dir : xstrdup(config->state_dir);
    feeds_configure(tracker);
    state_save(tracker);
    return tracker;
}

void tracker_close(struct tracker *tracker)
{
    if (!tracker)
        return;
    parcels_free_all(tracker);
    files_free_all(tracker);
    folders_free_all(tracker);
    watch_close(tracker);
    streams_free_all(tracker);
    feeds_free_all(tracker);
    store_close(tracker->store);
    VEC_FREE(&tracker->heap);
    VEC_FREE(&tracker->deleted_rows);
    buf_free(&tracker->scratch);
    free(tracker->real_state_dir);
    free(tracker);
}

void tracker_reconfigure(struct tracker *tracker, const struct agent_config *config)
{
    tracker->config = config;
    feeds_configure(tracker);
    folders_forget_views(tracker);
    FILES_FOREACH (file, tracker) {
        const char *path = file->stream ? file->stream->path : file->shown_path;
        struct feed *feed = feed_wants(file->feed, path) ? file->feed : feed_wanting(tracker, path);
        if (!feed) {
            file_drop(tracker, file, FATE_MISSING);
            continue;
        }
        file->feed = feed;
        if (file->stream)
            stream_follow_file(tracker, file->stream);
        file->claim_is_current = false;
        /* Its topic, its timers or its encoding may be different now. */
        if (file->passed_over || !file->drained || file->heap_place) {
            file->passed_over = false;
            if (file->stream)
                link_remove(&file->queue);
            schedule_file(tracker, file, tracker->now);
        }
    }
    scan_begin(tracker);
    state_save(tracker);
}

static struct file *first_with_room(const struct tracker *tracker)
{
    MAP_FOREACH (entry, &tracker->routes) {
        const struct route *route = entry->value;
        if (!list_is_empty(&route->waiting) && parcels_have_room(tracker, route))
            return LIST_HEAD_OF(&route->waiting, struct file, queue);
    }
    return NULL;
}

static void serve_files(struct tracker *tracker)
{
    int64_t queued_before = tracker->bytes_queued;
    for (int turns = 0; turns < TURNS_PER_STEP && tracker->bytes_queued - queued_before < BYTES_PER_STEP;
         turns++) {
        /* Both get a turn, so that new files are opened however long the queue for room is. */
        struct file *waiting = first_with_room(tracker);
        if (waiting) {
            link_remove(&waiting->queue);
            follow_serve(tracker, waiting, true);
        }
        struct file *due = schedule_take(tracker);
        if (due)
            follow_serve(tracker, due, false);
        if (!waiting && !due)
            return;
    }
}

static bool has_judging_to_do(const struct tracker *tracker)
{
    return !list_is_empty(&tracker->to_judge) ||
           (tracker->has_new_orphans && !list_is_empty(&tracker->waiting_copies));
}

static bool is_looking_around(const struct tracker *tracker)
{
    return !tracker->scans_done || scan_is_under_way(tracker) || has_judging_to_do(tracker);
}

static bool has_reading_to_do(const struct tracker *tracker)
{
    if (tracker->stopping)
        return !list_is_empty(&tracker->deleted_files);
    MAP_FOREACH (entry, &tracker->routes)
        if (!list_is_empty(&((struct route *)entry->value)->waiting))
            return true;
    return tracker_follows(tracker) || schedule_next_due(tracker) != NEVER;
}

static bool has_chores(const struct tracker *tracker)
{
    return !list_is_empty(&tracker->orphans) || !list_is_empty(&tracker->deleted_files);
}

static void do_chores(struct tracker *tracker)
{
    if (is_looking_around(tracker))
        return;
    bool finally = !has_reading_to_do(tracker);
    if (!finally && tracker->now < tracker->chores_at)
        return;
    /* An orphan's copy may lie in an olddir that is newer than the last scan. */
    if (tracker->has_orphans_to_place && tracker->now >= tracker->olddirs_read_at + POLL_EVERY &&
        olddirs_refresh(tracker)) {
        scan_begin(tracker);
        return;
    }
    tracker->chores_at = tracker->now + POLL_EVERY;
    if (tracker_stores(tracker))
        orphans_settle(tracker, finally);
    orphans_cap_held_bytes(tracker);
}

static int64_t next_due(const struct tracker *tracker)
{
    if (is_looking_around(tracker) || first_with_room(tracker))
        return tracker->now;
    int64_t due =
        MIN(MIN(schedule_next_due(tracker), tracker->save_at), MIN(tracker->rescan_at, tracker->poll_at));
    if (has_chores(tracker))
        due = MIN(due, tracker->chores_at);
    return tracker->events_rest_until > tracker->now ? MIN(due, tracker->events_rest_until) : due;
}

int64_t tracker_step(struct tracker *tracker, int64_t now)
{
    tracker->now = now;
    if (now >= tracker->events_rest_until)
        watch_read_events(tracker);
    scan_step(tracker);
    if (!scan_is_under_way(tracker))
        heirs_judge(tracker);
    serve_files(tracker);
    do_chores(tracker);
    if (!tracker->looked_around_at && !is_looking_around(tracker))
        tracker->looked_around_at = now;
    /* Every file of the first scan was due by then, and has had a turn once none is. */
    bool starts = !tracker->started && tracker->looked_around_at &&
                  schedule_next_due(tracker) > tracker->looked_around_at;
    if (now >= tracker->save_at || starts)
        state_save(tracker);
    tracker->started |= starts;
    parcels_send(tracker);
    return next_due(tracker);
}

int tracker_fd(const struct tracker *tracker)
{
    return tracker->events_rest_until > tracker->now ? -1 : tracker->inotify_fd;
}

void tracker_stop(struct tracker *tracker)
{
    tracker->stopping = true;
    tracker->events_rest_until = 0;
    LIST_FOREACH (file, &tracker->deleted_files, struct file, open)
        schedule_file(tracker, file, tracker->now);
}

bool tracker_started(const struct tracker *tracker)
{
    return tracker->started;
}

bool tracker_finished(const struct tracker *tracker)
{
    return !tracker->parcel_count && !is_looking_around(tracker) && !has_reading_to_do(tracker);
}

bool tracker_save(struct tracker *tracker)
{
    return state_save(tracker);
}

size_t tracker_rewind(struct tracker *tracker, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct file_stat stat = {0};
    bool exists = real && stat_at(AT_FDCWD, real, false, &stat) == 0;
    size_t count = 0;
    STREAMS_FOREACH (stream, tracker) {
        bool is_meant = path_is_within(stream->path, path) ||
                        path_is_within(stream_file_path(stream), exists ? real : path) ||
                        feed_has_generation(stream->feed, stream->path, path) ||
                        (exists && identity_equal(stream->identity, stat.identity));
        if (is_meant && stream->named && stream->checkpoint.covered && stream->fate == FATE_MISSING &&
            !stream->settled) {
            stream_loose_ends(stream)->resend_until = stream->checkpoint.covered;
            stream_rewind(stream, stream->first);
            count++;
        }
    }
    return count;
}

int64_t tracker_trouble(const struct tracker *tracker, struct buf *cause)
{
    return trouble_describe(&tracker->save_trouble, cause);
}

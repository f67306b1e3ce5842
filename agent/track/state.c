#include "agent/track/state.h"

#include "agent/track/feed.h"
#include "agent/track/rows.h"
#include "agent/track/store.h"
#include "agent/track/stream.h"

#define SAVE_EVERY (1 * SECONDS)

static void save_soon(struct tracker *tracker)
{
    tracker->save_at = MIN(tracker->save_at, tracker->now + SAVE_EVERY);
}

void state_touch(struct tracker *tracker, struct row *row)
{
    if (link_is_listed(&row->unsaved) || !tracker_stores(tracker))
        return;
    if (!row->id)
        row->id = ++tracker->last_row_id;
    list_append(&tracker->unsaved, &row->unsaved);
    save_soon(tracker);
}

void state_require(struct tracker *tracker, struct stream *stream)
{
    state_touch(tracker, &stream->row);
    stream->must_store = tracker_stores(tracker);
    if (!tracker->save_trouble.since)
        tracker->save_at = tracker->now;
}

void state_forget(struct tracker *tracker, struct row *row)
{
    link_remove(&row->unsaved);
    if (row->id && tracker_stores(tracker)) {
        VEC_PUSH(&tracker->deleted_rows, row->id);
        save_soon(tracker);
    }
}

static enum store_result write_changes(struct tracker *tracker, struct buf *cause)
{
    AUTO_BUF bytes = {0};
    store_begin(tracker->store);
    VEC_FOREACH (id, &tracker->deleted_rows)
        store_delete(tracker->store, *id);
    LIST_FOREACH (row, &tracker->unsaved, struct row, unsaved) {
        bytes.len = 0;
        row_write(row, &bytes);
        store_put(tracker->store, row->id, buf_span(&bytes));
    }
    return store_commit(tracker->store, cause);
}

static void touch_everything(struct tracker *tracker)
{
    MAP_FOREACH (entry, &tracker->feeds)
        state_touch(tracker, entry->value);
    MAP_FOREACH (entry, &tracker->used_ids)
        state_touch(tracker, entry->value);
    STREAMS_FOREACH (stream, tracker)
        state_touch(tracker, &stream->row);
}

bool state_save(struct tracker *tracker)
{
    tracker->save_at = NEVER;
    if (list_is_empty(&tracker->unsaved) && !tracker->deleted_rows.count)
        return true;
    AUTO_BUF cause = {0};
    enum store_result result = write_changes(tracker, &cause);
    if (result == STORE_DAMAGED) {
        store_discard(tracker->store);
        touch_everything(tracker);
    }
    if (result != STORE_OK) {
        trouble_report(&tracker->save_trouble, "%s; new files wait until it works", buf_text(&cause));
        save_soon(tracker);
        return false;
    }
    trouble_clear(&tracker->save_trouble, "the state is being saved again");
    VEC_FREE(&tracker->deleted_rows);
    LIST_FOREACH (row, &tracker->unsaved, struct row, unsaved) {
        link_remove(&row->unsaved);
        if (row->kind == ROW_STREAM)
            ((struct stream *)row)->must_store = false;
    }
    if (!tracker->first_start_ns && store_mark_first_start(tracker->store, tracker->opened_ns))
        tracker->first_start_ns = tracker->opened_ns;
    return true;
}

static bool take_row(void *context, int64_t id, struct span bytes)
{
    struct tracker *tracker = context;
    tracker->last_row_id = MAX(tracker->last_row_id, id);
    return row_read(tracker, id, bytes);
}

bool state_open(struct tracker *tracker)
{
    tracker->store = store_open(tracker->config->state_dir, !tracker_stores(tracker));
    enum store_result result = tracker->store ? store_load(tracker->store, take_row, tracker) : STORE_FAILED;
    if (result == STORE_FAILED)
        return false;
    if (result == STORE_DAMAGED) {
        /* Some of the state is worse than none: a used id without its stream would rename the stream. */
        streams_free_all(tracker);
        feeds_free_all(tracker);
        store_discard(tracker->store);
    }
    tracker->first_start_ns = store_first_start(tracker->store);
    tracker->state_was_lost = result == STORE_DAMAGED || (tracker->first_start_ns && !tracker->feeds.count);
    if (tracker->state_was_lost)
        log_warn(
            "the state in %s is damaged or missing; files are read again from the start, and the sink skips "
            "the lines that it has",
            tracker->config->state_dir);
    return true;
}

#include "agent/track/orphans.h"

#include "agent/track/feed.h"
#include "agent/track/file.h"
#include "agent/track/reader.h"
#include "agent/track/state.h"
#include "agent/track/stream.h"

#include <inttypes.h>

/* For what cannot be worked out again from the files: as long as the sink's ledger lasts by default. */
#define LONG_MEMORY (7 * DAYS)
/* A copy is whole before its original goes, but its event may come a moment later. */
#define HEIR_WAIT (1 * SECONDS)

COUNTER(lost_bytes, "logonce_agent_lost_bytes_total",
        "Bytes known to have vanished before they were delivered.");

static void report_loss(struct tracker *tracker, const struct stream *stream, uint64_t from,
                        const char *cause)
{
    if (from >= stream->length || !tracker_stores(tracker))
        return;
    log_error("lost up to %" PRIu64 " bytes of %s, from offset %" PRIu64 ": %s", stream->length - from,
              stream->path, from, cause);
    tracker->tally.lost_bytes += (int64_t)(stream->length - from);
    metric_add(&lost_bytes, (int64_t)(stream->length - from));
}

void orphan_inherit(struct tracker *tracker, struct stream *stream, struct file *heir)
{
    uint64_t length = heir->survey->length;
    log_debug("%s carries on from %s", heir->path, stream_file_path(stream));
    if (!stream->feed->source)
        stream->feed = heir->feed;
    if (stream->read.resume + stream->loose->tail.len > length)
        reader_flush_tail(tracker, stream);

    if (!stream->settled)
        report_loss(tracker, stream, MAX(length, stream->read.resume),
                    "they were written between its copy and its truncation");
    /* From the inode that it began in, as it would have been before a loss of state. */
    if (!stream->named)
        stream_name(tracker, stream);
    stream_retire_id(tracker, stream);
    stream_keep_tail(tracker, stream, SPAN(""));
    if (length < anchors_end(&stream->anchors)) {
        anchors_drop_past(&stream->anchors, length);
        anchors_add(&stream->anchors, heir->survey->last);
    }
    stream->irreplaceable = true;
    stream->compressed = heir->content.compressed;
    stream->length = length;
    stream->file_size = heir->stat.size;
    stream->modified_ns = heir->stat.modified_ns;
    stream_attach(tracker, stream, heir);
    state_touch(tracker, &stream->row);
    heir->verified = true;
    heir->drained = stream->read.resume >= length;
    heir->skips_old_bytes = false;
    heir->remark = NULL;
}

static void settle(struct tracker *tracker, struct stream *stream)
{
    static const char *const causes[] = {
        [FATE_MISSING] = "the file is gone, and no copy of it was found",
        [FATE_DELETED] = "the file was deleted, and no copy of it was found",
        [FATE_TRUNCATED] = "the file was truncated, and no copy of it was found",
    };
    if (feed_wants(stream->feed, stream->path)) {
        reader_flush_tail(tracker, stream);
        report_loss(tracker, stream, stream->read.resume, causes[stream->fate]);
    }
    stream->settled = true;
    state_touch(tracker, &stream->row);
}

/* One scan that misses a file proves nothing: it may have been renamed just then. */
static bool is_missed_for_good(const struct tracker *tracker, const struct stream *stream, int64_t age)
{
    return age >= copy_wait(tracker) && tracker->scans_done >= stream->orphaned_in_scan + 2;
}

static bool may_forget(const struct tracker *tracker, const struct stream *stream, int64_t age)
{
    if (!stream->settled || !list_is_empty(&stream->parcels))
        return false;
    if (stream->fate != FATE_MISSING)
        return age >= tracker->config->rotate_wait;
    /* Should any other file come back, it gets the same id again and the sink skips what it has. */
    return (!stream->irreplaceable && stream->identity.birth_ns && stream->feed->source) ||
           age >= LONG_MEMORY;
}

void orphans_settle(struct tracker *tracker, bool finally)
{
    LIST_FOREACH (stream, &tracker->orphans, struct stream, orphaned) {
        int64_t age = tracker->now - stream->orphaned_at;
        bool is_due = stream->fate == FATE_MISSING
                          ? is_missed_for_good(tracker, stream, age) || (finally && !tracker->stopping)
                          : age >= HEIR_WAIT || finally;
        if (is_due && !stream->settled)
            settle(tracker, stream);
        if (is_due && may_forget(tracker, stream, age)) {
            state_forget(tracker, &stream->row);
            stream_free(tracker, stream);
        }
    }
}

void orphans_cap_held_bytes(struct tracker *tracker)
{
    int64_t excess = -tracker->config->max_held_bytes;
    if (!excess)
        return;
    LIST_FOREACH (file, &tracker->deleted_files, struct file, open)
        excess += file->drained ? 0 : (int64_t)file->stat.size;
    LIST_FOREACH (file, &tracker->deleted_files, struct file, open) {
        if (excess <= 0 || file->drained || !file->stream)
            continue;
        excess -= (int64_t)file->stat.size;
        log_warn("giving up the deleted file %s (%" PRIu64 " bytes): max_held_bytes is exceeded", file->path,
                 file->stat.size);
        file_drop(tracker, file, FATE_DELETED);
    }
}

void orphans_sweep_used_ids(struct tracker *tracker)
{
    if (!tracker->used_ids.count)
        return;
    /* An identity may come back, so an id stays used for as long as an heir has it. */
    STREAMS_FOREACH (stream, tracker) {
        struct used_id *used = map_get(&tracker->used_ids, MAP_KEY(stream->id));
        if (used)
            used->missed_at = 0;
    }
    MAP_FOREACH (entry, &tracker->used_ids) {
        struct used_id *used = entry->value;
        if (file_exists(tracker, used->identity) || stream_missing_from(tracker, used->identity, "")) {
            used->missed_at = 0;
        } else if (!used->missed_at) {
            used->missed_at = tracker->now;
        } else if (tracker->now - used->missed_at >=
                   (used->identity.birth_ns ? copy_wait(tracker) : LONG_MEMORY)) {
            state_forget(tracker, &used->row);
            free(map_remove(&tracker->used_ids, map_entry_key(entry)));
        }
    }
}

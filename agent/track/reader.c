#include "agent/track/reader.h"

#include "agent/read/window.h"
#include "agent/track/descriptors.h"
#include "agent/track/feed.h"
#include "agent/track/parcels.h"
#include "agent/track/state.h"
#include "agent/track/stream.h"

#include <errno.h>

/* A file that keeps being written sends one short block per PACE, which leaves a line 300 ms to reach Kafka.
 * Turns fall on a few shared slots, so that blocks share wake-ups, requests and compression. */
#define PACE 270
#define PACE_SLOT 90
/* How long a file must have stopped growing under --once, and a hole have stayed one. */
#define SETTLE_TIME (1 * SECONDS)
#define INVALID_EVENTS_NOTICED 3

static bool has_been_still(const struct file *file)
{
    return (clock_wall_ns() - file->stat.modified_ns) / NS_PER_MS > SETTLE_TIME;
}

/* The file has just been seen to hold the stream. */
static void note_extent(struct tracker *tracker, struct file *file, uint64_t length)
{
    struct stream *stream = file->stream;
    if (stream->length == length && stream->file_size == file->stat.size &&
        stream->modified_ns >= file->stat.modified_ns)
        return;
    stream->length = length;
    stream->file_size = file->stat.size;
    stream->modified_ns = file->stat.modified_ns;
    state_touch(tracker, &stream->row);
}

static uint64_t length_known(const struct file *file)
{
    return file->content.compressed || file->zeros_follow ? file->stream->length
                                                          : MAX(file->stream->length, file->stat.size);
}

/* A first line that was unfinished may be whole by now. It is read before the anchors vouch for it. */
static int check_anchors(struct tracker *tracker, struct file *file, struct known_bytes known)
{
    struct stream *stream = file->stream;
    if (file->content.compressed && file->verified)
        return 1;
    struct head head = stream->anchors.head;
    int holds = head.complete ? 1 : head_read(&file->content, &head);
    if (holds > 0)
        holds = file->verified ? anchors_hold_now(&stream->anchors, &file->content, known)
                               : anchors_hold_within(&stream->anchors, &file->content, UINT64_MAX);
    file->verified = holds > 0;
    if (holds > 0 && (head.anchor.end != stream->anchors.head.anchor.end ||
                      head.complete != stream->anchors.head.complete))
        stream_set_head(tracker, stream, head);
    return holds;
}

int reader_check(struct tracker *tracker, struct file *file)
{
    int holds = check_anchors(tracker, file, (struct known_bytes){0});
    if (holds <= 0)
        return holds < 0 ? holds : TURN_REWRITTEN;
    note_extent(tracker, file, length_known(file));
    return file->drained ? TURN_AT_END : TURN_MORE;
}

static const struct stored_cut *next_cut(struct stream *stream)
{
    if (!stream->loose->cuts.count)
        return NULL;
    struct loose_ends *loose = stream_loose_ends(stream);
    while (loose->next_cut < loose->cuts.count &&
           loose->cuts.items[loose->next_cut].offset <= stream->read.resume)
        loose->next_cut++;
    return loose->next_cut < loose->cuts.count ? &loose->cuts.items[loose->next_cut] : NULL;
}

/* Writers on network file systems, and threads that share a mapping, leave holes that soon fill. */
static bool hole_has_settled(const struct tracker *tracker, struct file *file, uint64_t hole_end)
{
    struct loose_ends *loose = stream_loose_ends(file->stream);
    if (hole_end > loose->holes_settle_below) {
        loose->holes_settle_below = MAX(hole_end, file->stat.size);
        loose->holes_settle_at = tracker->now + SETTLE_TIME;
    }
    return tracker->now >= loose->holes_settle_at || file->content.compressed ||
           (!file->zeros_follow && has_been_still(file));
}

struct reading {
    struct window window;
    enum cut_flush flush;
    bool at_stored_cut;
    bool hole_waits;
    struct cut_result cut;
};

static int read_window(struct tracker *tracker, struct file *file, size_t len, struct reading *reading)
{
    struct stream *stream = file->stream;
    unsigned unit = cut_unit(file->feed->source->cut.cutter, stream->read);
    /* Searching all the room that a writer has set aside is left to when the file shows a change. */
    bool seek = !file->zeros_follow || !file->drained;
    struct window_request request = {stream->read.resume, len, unit, file->zeros_follow, seek};
    struct window *window = &reading->window;
    *reading = (struct reading){.flush = CUT_WAIT};
    int result = window_read(&file->content, request, &tracker->scratch, window);
    if (result < 0)
        return result;
    const struct stored_cut *cut = next_cut(stream);
    if (cut && cut->offset <= window->end) {
        window_clip(window, cut->offset);
        reading->flush = cut->flush;
        reading->at_stored_cut = true;
    } else if (window->hole_end && hole_has_settled(tracker, file, window->hole_end)) {
        reading->flush = CUT_FLUSH_ALL;
    } else if (window->hole_end) {
        window->hole_end = 0;
        window->at_end = reading->hole_waits = true;
    }
    return 0;
}

/* Widens the window until the cutter gets on, or there is no more. */
static int read_and_cut(struct tracker *tracker, struct file *file, struct reading *reading)
{
    struct cutter *cutter = file->feed->source->cut.cutter;
    struct cut_position at = file->stream->read;
    size_t len_max = cut_window_max(cutter) + HOLE_MIN;
    size_t len = cut_consumed(at) - at.resume + feed_read_size(file->feed);
    /* What lies further on is for the agent to cut, with its timers. */
    if (file->stream->loose->resend_until > at.resume)
        len = MIN(len, file->stream->loose->resend_until - at.resume);
    for (;; len = MIN(len * 2, len_max)) {
        int result = read_window(tracker, file, len, reading);
        if (result < 0)
            return result;
        cut_window(cutter, reading->window.bytes, at, reading->flush, &reading->cut);
        bool got_on = reading->cut.next.resume != at.resume || reading->cut.next.covered != at.covered;
        if (got_on || reading->window.at_end || reading->flush != CUT_WAIT)
            return 0;
        if (len >= len_max)
            return -EMSGSIZE;
    }
}

static void note_invalid_text(struct file *file, size_t events)
{
    if (file->events_with_invalid_text >= INVALID_EVENTS_NOTICED)
        return;
    file->events_with_invalid_text += MIN(events, INVALID_EVENTS_NOTICED);
    if (file->events_with_invalid_text >= INVALID_EVENTS_NOTICED)
        log_warn("%s keeps having bytes that are not UTF-8, which are indexed as \\xNN; if it is in another "
                 "encoding, set `encoding` on source %s",
                 file->path, file->feed->name);
}

static void accept_reading(struct tracker *tracker, struct file *file, const struct reading *reading)
{
    struct stream *stream = file->stream;
    const struct window *window = &reading->window;
    struct cut_position next = reading->cut.next;
    if (!stream->anchors.count)
        stream->begun_ns = clock_wall_ns();
    if (cut_consumed(next) > cut_consumed(stream->read) &&
        cut_consumed(next) <= window->known.offset + window->known.bytes.len)
        anchors_add(&stream->anchors, anchor_before(window->known, cut_consumed(next)));
    if (reading->cut.flush_mattered && stream->loose->next_cut)
        stream_loose_ends(stream)->cuts.items[stream->loose->next_cut - 1].mattered = true;
    if (reading->at_stored_cut && !reading->cut.more)
        stream_loose_ends(stream)->next_cut++;
    if (window->hole_end && !reading->cut.more)
        next.resume = window->hole_end;
    if (reading->cut.invalid_utf8)
        note_invalid_text(file, reading->cut.events);
    bool tail_waits = window->at_end && !reading->cut.more && next.resume < window->end;
    stream_keep_tail(tracker, stream,
                     tail_waits ? span_after(window->bytes, next.resume - stream->read.resume) : SPAN(""));
    if (reading->cut.events)
        feed_charge(file->feed, tracker->now, reading->cut.text.len);
    if (reading->cut.events || next.resume != stream->read.resume || next.carry != stream->read.carry)
        parcels_add(tracker, stream, &reading->cut, next);
}

/* When the last line, which has no end, is taken as it is. */
static int64_t unfinished_line_due(const struct tracker *tracker, const struct file *file)
{
    bool is_rotated = !file->folder || file->stream->last_path || file->claim != CLAIM_MATCHED;
    if (file->content.compressed || (file->deleted && (tracker->stopping || file->writers_gone)))
        return tracker->now;
    if (!tracker_follows(tracker))
        return has_been_still(file) ? tracker->now : file->active_at + SETTLE_TIME;
    int64_t wait = file->feed->source->flush_after;
    return file->active_at + (is_rotated ? MIN(wait, tracker->config->rotate_wait) : wait);
}

/* Stores a cut if a timer has run out, so that the next turn makes it, and any re-read too. */
static enum turn run_timers(struct tracker *tracker, struct file *file, const struct reading *reading,
                            int64_t *flush_at)
{
    struct stream *stream = file->stream;
    if (stream->read.resume >= reading->window.end || tracker->mode == TRACK_RESEND)
        return TURN_AT_END;
    int64_t line_due = unfinished_line_due(tracker, file);
    int64_t group_due =
        reading->cut.group_waits ? file->active_at + file->feed->source->cut.multiline.timeout : NEVER;
    *flush_at = MIN(line_due, group_due);
    if (*flush_at > tracker->now)
        return TURN_AT_END;
    enum cut_flush flush = line_due <= tracker->now ? CUT_FLUSH_ALL : CUT_FLUSH_GROUPS;
    /* Cuts past the end belong to bytes that an heir does not have. */
    struct loose_ends *loose = stream_loose_ends(stream);
    loose->cuts.count = loose->next_cut;
    VEC_PUSH(&loose->cuts, (struct stored_cut){reading->window.end, flush, flush == CUT_FLUSH_ALL});
    state_require(tracker, stream);
    return TURN_MORE;
}

int reader_turn(struct tracker *tracker, struct file *file, int64_t *flush_at)
{
    struct reading reading;
    /* Checking an archive moves its one read position, so that comes first. */
    int holds = file->content.compressed ? check_anchors(tracker, file, (struct known_bytes){0}) : 1;
    int result = holds > 0 ? read_and_cut(tracker, file, &reading) : holds;
    if (result < 0 || !holds)
        return result < 0 ? result : TURN_REWRITTEN;
    const struct window *window = &reading.window;
    /* The time kept for the stream must be that of the last byte read: short copies are judged by it. */
    struct file_stat later;
    if (!file->content.compressed && window->end > file->stat.size &&
        descriptor_stat(tracker, file, &later) == 0) {
        file->stat.modified_ns = later.modified_ns;
        file->stat.size = window->end;
    }
    holds = check_anchors(tracker, file, window->known);
    if (holds <= 0)
        return holds < 0 ? holds : TURN_REWRITTEN;
    if (window->end > OFFSET_MAX)
        return -EFBIG;

    /* In a copy that ends before `covered`, a container fragment that is still open would pass for sent. */
    if (window->at_end && window->bytes.len && window->end < file->stream->read.covered) {
        file->stream->read.covered = file->stream->read.resume;
        return TURN_MORE;
    }

    accept_reading(tracker, file, &reading);
    if (window->end > file->read_end)
        file->active_at = tracker->now;
    file->read_end = MAX(file->read_end, window->end);
    bool at_end = window->at_end && !reading.cut.more;
    file->zeros_follow = window->at_end ? window->zeros_follow || reading.hole_waits : file->zeros_follow;
    file->drained = at_end && !reading.hole_waits;
    note_extent(tracker, file, file->drained ? window->end : MAX(length_known(file), window->end));
    if (!at_end)
        return TURN_MORE;
    if (reading.cut.events || file->stream->loose->tail.len)
        file->paced_until = (tracker->now + PACE) / PACE_SLOT * PACE_SLOT;
    *flush_at = reading.hole_waits ? file->stream->loose->holes_settle_at : NEVER;
    return reading.hole_waits ? TURN_AT_END : (int)run_timers(tracker, file, &reading, flush_at);
}

void reader_flush_tail(struct tracker *tracker, struct stream *stream)
{
    struct span tail = buf_span(&stream->loose->tail);
    for (struct cut_result cut = {.more = tail.len > 0}; cut.more;) {
        cut_window(stream->feed->source->cut.cutter, tail, stream->read, CUT_FLUSH_ALL, &cut);
        tail = span_after(tail, cut.next.resume - stream->read.resume);
        parcels_add(tracker, stream, &cut, cut.next);
    }
    stream_keep_tail(tracker, stream, SPAN(""));
}

#include "agent/track/follow.h"

#include "agent/track/admit.h"
#include "agent/track/descriptors.h"
#include "agent/track/feed.h"
#include "agent/track/file.h"
#include "agent/track/folder.h"
#include "agent/track/heirs.h"
#include "agent/track/parcels.h"
#include "agent/track/reader.h"
#include "agent/track/schedule.h"
#include "agent/track/stream.h"

#include <errno.h>

/* How often a file that is waiting for room is checked while it is being written. */
#define WAITING_PACE 250

COUNTER(read_errors, "logonce_agent_read_errors_total", "Times that a file became unreadable.");

void follow_failed(struct tracker *tracker, struct file *file, int error)
{
    /* An archive that is being written, or a file that changed between two calls. */
    if (error == -EAGAIN) {
        file->remark = "an unfinished archive";
        descriptor_rest(tracker, file);
        follow_rest(tracker, file);
        return;
    }
    if (file->error != error) {
        log_error("cannot read %s: %s", file->path,
                  error == -EBADMSG ? "the archive is damaged" : strerror(-error));
        metric_add(&read_errors, 1);
        file->active_at = tracker->now;
    }
    file->error = (int16_t)error;
    file->skips_old_bytes &= file->content.compressed;
    if (file->deleted && (error == -EBADMSG || tracker->now - file->active_at > close_wait(tracker))) {
        file_drop(tracker, file, FATE_DELETED);
        return;
    }
    if (!file->deleted)
        descriptor_close(tracker, file);
    int64_t wait =
        MIN(MAX((tracker->now - file->active_at) / 4, POLL_EVERY), tracker->config->rescan_interval);
    if (tracker_follows(tracker) && error != -EBADMSG)
        schedule_file(tracker, file, tracker->now + wait);
}

static bool may_let_go(const struct tracker *tracker, const struct file *file)
{
    if (file->stream && (!file->drained || file->stream->read.resume < file->read_end))
        return false;
    if (file->writers_gone || file->passed_over || !tracker_follows(tracker) || tracker->stopping)
        return true;
    /* A writer holds the disk space anyway, and may have more to say. */
    return tracker->now - file->active_at >= tracker->config->rotate_wait &&
           (file->awaited || descriptor_writers(file) != WRITERS_SOME);
}

void follow_rest(struct tracker *tracker, struct file *file)
{
    int64_t idle = tracker->now - file->active_at;
    bool is_rotated = file->stream ? file->stream->last_path != NULL : file->claim != CLAIM_MATCHED;
    if (file->deleted && may_let_go(tracker, file)) {
        file_drop(tracker, file, file->stat.links && !file->deleted_remotely ? FATE_MISSING : FATE_DELETED);
    } else if (!file->deleted && !file->folder && idle >= close_wait(tracker)) {
        file_drop(tracker, file, FATE_MISSING);
    } else if (!tracker_follows(tracker)) {
        if (!file->deleted && !file->heap_place)
            descriptor_close(tracker, file);
    } else if (!file->folder) {
        schedule_file(tracker, file, tracker->now + MIN(POLL_EVERY, tracker->config->rotate_wait));
    } else if (file->content.compressed || file->passed_over || (is_rotated && idle >= close_wait(tracker))) {
        descriptor_close(tracker, file);
    } else if (file->zeros_follow || file->stat.links > 1) {
        schedule_file(tracker, file,
                      tracker->now +
                          (idle < close_wait(tracker) ? POLL_EVERY : tracker->config->rescan_interval));
    } else if (is_rotated) {
        schedule_file(tracker, file, file->active_at + close_wait(tracker));
    }
}

static void start_afresh(struct tracker *tracker, struct file *file)
{
    log_info("%s was truncated or rewritten; reading it from the start", file->path);
    stream_orphan(tracker, file->stream, FATE_TRUNCATED);
    descriptor_rest(tracker, file);
    link_remove(&file->queue);
    file->drained = file->zeros_follow = file->replaces = false;
    file->read_end = 0;
    file->first_size = file->stat.size;
    /* Its copy may have come without an event. */
    if (file->folder && file->folder->polled)
        folder_scan_soon(tracker, file->folder);
}

/* Gives a file without a stream one, or hands it on to be judged. Returns 0 or a negative errno. */
static int admit(struct tracker *tracker, struct file *file)
{
    if (file->passed_over || heirs_consider(tracker, file))
        return 0;
    struct head head;
    int is_text = admit_inspect(file, &head);
    if (is_text <= 0 || heirs_consider(tracker, file))
        return MIN(is_text, 0);
    return admit_start(tracker, file, head);
}

/* Returns 0 or a negative errno; after -ENOENT the file is freed. */
static int prepare(struct tracker *tracker, struct file *file)
{
    link_remove(&file->moved);
    /* Asked before the read, so that the last writer's last line is not missed. */
    file->writers_gone = file->deleted && descriptor_writers(file) == WRITERS_NONE;
    struct folder *folder = file->folder;
    int result = file_refresh(tracker, file);
    /* Whatever has its name now, and its copy, may have come without an event. */
    if (folder && folder->polled && (result == -ENOENT || (result == 0 && !file->stat.links)))
        folder_scan_soon(tracker, folder);
    if (result == 0 && !file->stream)
        result = admit(tracker, file);
    return result;
}

static bool succeeded(struct tracker *tracker, struct file *file, int result)
{
    if (result < 0 && result != -ENOENT)
        follow_failed(tracker, file, result);
    if (result >= 0 && file->error)
        log_info("%s can be read again", file->path);
    if (result >= 0)
        file->error = 0;
    return result >= 0;
}

bool follow_check(struct tracker *tracker, struct file *file)
{
    int result = prepare(tracker, file);
    if (result == 0 && file->stream && !file->content.compressed)
        result = reader_check(tracker, file);
    if (result == TURN_REWRITTEN) {
        start_afresh(tracker, file);
        result = admit(tracker, file);
    }
    if (result >= 0 && !file->drained)
        file_stirred(tracker, file);
    return succeeded(tracker, file, result);
}

static bool is_done_with(const struct tracker *tracker, const struct file *file)
{
    const struct stream *stream = file->stream;
    if (tracker->mode == TRACK_RESEND)
        return stream->read.covered >= stream->loose->resend_until;
    if (tracker->mode == TRACK_ONCE && !file->content.compressed && file->stat.size > file->first_size)
        return cut_consumed(stream->read) >= file->first_size;
    return tracker->mode == TRACK_SURVEY || (tracker->stopping && !file->deleted);
}

/* If the file must wait, this arranges for its turn to come. */
static bool may_read(struct tracker *tracker, struct file *file, bool had_waited)
{
    struct route *route = file->feed->route;
    if (link_is_listed(&file->queue))
        return false;
    if (feed_free_at(file->feed) > tracker->now && !tracker->stopping) {
        file->remark = "held back by rate_limit";
        schedule_file(tracker, file, feed_free_at(file->feed));
        return false;
    }
    if (!parcels_have_room(tracker, route) || (!had_waited && !list_is_empty(&route->waiting))) {
        file->remark = "waiting for Kafka";
        list_append(&route->waiting, &file->queue);
        return false;
    }
    file->remark = "waiting for other archives";
    return !file->content.compressed || descriptor_take_inflater(tracker, file);
}

static bool has_nothing_new(const struct file *file)
{
    return file->drained && !file->zeros_follow && file->stream->read.resume >= file->stream->length &&
           (file->content.compressed || !file->verified);
}

static int take_turn(struct tracker *tracker, struct file *file, bool had_waited)
{
    if (has_nothing_new(file) || is_done_with(tracker, file)) {
        int result = file->drained || file->content.compressed ? TURN_AT_END : reader_check(tracker, file);
        return result == TURN_MORE ? TURN_AT_END : result;
    }
    if (!may_read(tracker, file, had_waited)) {
        file->paced_until = tracker->now + WAITING_PACE;
        int result = file->content.compressed ? TURN_MORE : reader_check(tracker, file);
        bool has_work =
            result == TURN_MORE || file->zeros_follow || file->stream->read.resume < file->read_end;
        if (result == TURN_AT_END && !has_work)
            link_remove(&file->queue);
        return result < 0 || result == TURN_REWRITTEN || !has_work ? result : TURN_MORE;
    }
    int64_t flush_at = NEVER;
    int result = reader_turn(tracker, file, &flush_at);
    file->remark = result == TURN_AT_END && flush_at != NEVER ? "waiting for the end of an event" : NULL;
    if (result >= 0)
        schedule_file(tracker, file, result == TURN_MORE ? tracker->now : flush_at);
    return result;
}

void follow_serve(struct tracker *tracker, struct file *file, bool had_waited)
{
    int result = prepare(tracker, file);
    if (result == 0)
        result = file->stream ? take_turn(tracker, file, had_waited) : TURN_AT_END;
    if (!succeeded(tracker, file, result))
        return;
    if (result == TURN_REWRITTEN) {
        start_afresh(tracker, file);
        schedule_file(tracker, file, tracker->now);
    } else if (result == TURN_AT_END && !file_is_with_judge(file)) {
        descriptor_rest(tracker, file);
        follow_rest(tracker, file);
    }
}

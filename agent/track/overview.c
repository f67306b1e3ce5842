#include "agent/track/overview.h"

#include "agent/track/folder.h"
#include "agent/track/stream.h"

#include <errno.h>

static void describe_stream(const struct tracker *tracker, const struct stream *stream,
                            struct file_overview *overview)
{
    uint64_t length = tracker->mode == TRACK_RESEND ? stream->loose->resend_until : stream->length;
    overview->source = stream->feed->name;
    overview->id = stream->named ? stream->id : NULL;
    overview->has_position = true;
    overview->position = stream->checkpoint.resume;
    overview->behind = length - MIN(length, stream->checkpoint.resume);
}

static const char *state_of(const struct tracker *tracker, const struct file *file, uint64_t behind)
{
    if (file->error)
        return file->error == -EBADMSG ? "a damaged archive" : strerror(-file->error);
    if (file->stream && !behind)
        return "up to date";
    if (file->stream && file->stream->must_store)
        return "waiting for the state to be saved";
    if (file->stream && tracker->mode == TRACK_SURVEY)
        return "waiting for the agent to run";
    if (file->stream && !list_is_empty(&file->stream->parcels))
        return "waiting for Kafka";
    return file->remark ? file->remark : "being read";
}

void tracker_overview(const struct tracker *tracker, void (*show)(void *, const struct file_overview *),
                      void *context)
{
    FILES_FOREACH (file, tracker) {
        struct file_overview overview = {.path = file->claim == CLAIM_MATCHED ? file->shown_path : file->path,
                                         .source = file->feed->name,
                                         .is_failure = file->error != 0,
                                         .is_passed_over = file->passed_over,
                                         .is_deleted = file->deleted};
        if (file->stream)
            describe_stream(tracker, file->stream, &overview);
        overview.state = state_of(tracker, file, overview.behind);
        show(context, &overview);
    }
    LIST_FOREACH (stream, &tracker->orphans, struct stream, orphaned) {
        struct file_overview overview = {.path = stream_file_path(stream)};
        describe_stream(tracker, stream, &overview);
        overview.state = stream->fate == FATE_TRUNCATED ? "truncated"
                         : stream->fate == FATE_DELETED ? "deleted"
                                                        : "missing";
        if (overview.behind && (!stream->settled || !list_is_empty(&stream->parcels)))
            show(context, &overview);
    }
    MAP_FOREACH (entry, &tracker->notices) {
        const struct notice *notice = entry->value;
        show(context, &(struct file_overview){.path = entry->key,
                                              .state = notice->reason,
                                              .is_failure = notice->is_failure,
                                              .is_passed_over = !notice->is_failure});
    }
}

static void count(void *context, const struct file_overview *file)
{
    struct tally *tally = context;
    tally->files += file->source && !file->is_passed_over;
    tally->unreadable += file->is_failure;
    tally->passed_over += file->is_passed_over;
    tally->behind_bytes += (int64_t)file->behind;
}

struct tally tracker_tally(const struct tracker *tracker)
{
    struct tally tally = tracker->tally;
    tracker_overview(tracker, count, &tally);
    LIST_FOREACH (file, &tracker->deleted_files, struct file, open)
        tally.held_bytes += (int64_t)file->stat.size;
    return tally;
}

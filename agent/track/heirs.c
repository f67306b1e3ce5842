#include "agent/track/heirs.h"

#include "agent/find/lineage.h"
#include "agent/track/admit.h"
#include "agent/track/descriptors.h"
#include "agent/track/file.h"
#include "agent/track/follow.h"
#include "agent/track/kin.h"
#include "agent/track/orphans.h"
#include "agent/track/schedule.h"
#include "agent/track/state.h"

#include <errno.h>

#define JUDGED_PER_STEP 256
#define SURVEY_CHUNK (256 * KIB)
#define SURVEY_CHUNKS_PER_STEP 16
/* An archive that changes is measured again from its start, so not too often. */
#define ARCHIVE_PACE 250

static void dismiss(struct file *file)
{
    file->awaits_judging = false;
    link_remove(&file->queue);
    free(file->survey);
    file->survey = NULL;
}

bool heirs_consider(struct tracker *tracker, struct file *file)
{
    if (!file->replaces && !file->content.compressed && !looks_rotated(path_name(file->path))) {
        /* It may have been renamed while it waited. */
        dismiss(file);
        return false;
    }
    if (file->awaits_judging)
        return true;
    if (!file->survey)
        file->survey = xcalloc(1, sizeof *file->survey);
    file->awaits_judging = true;
    list_append(&tracker->to_judge, &file->queue);
    tracker->to_judge_is_sorted = false;
    return true;
}

static int oldest_first(const void *left, const void *right)
{
    const struct file *a = *(struct file *const *)left;
    const struct file *b = *(struct file *const *)right;
    if (a->stat.modified_ns != b->stat.modified_ns)
        return a->stat.modified_ns < b->stat.modified_ns ? -1 : 1;
    /* An archive keeps the time of its original, which must come first. */
    if (a->stat.identity.birth_ns != b->stat.identity.birth_ns)
        return a->stat.identity.birth_ns < b->stat.identity.birth_ns ? -1 : 1;
    return strlen(a->path) != strlen(b->path) ? (strlen(a->path) < strlen(b->path) ? -1 : 1)
                                              : strcmp(b->path, a->path);
}

static void sort_queue(struct tracker *tracker)
{
    VEC(struct file *) files = {0};
    LIST_FOREACH (file, &tracker->to_judge, struct file, queue)
        VEC_PUSH(&files, file);
    if (files.count)
        qsort(files.items, files.count, sizeof(struct file *), oldest_first);
    VEC_FOREACH (file, &files)
        list_append(&tracker->to_judge, &(*file)->queue);
    VEC_FREE(&files);
    tracker->to_judge_is_sorted = true;
}

/* Finds the length and the last bytes. An archive takes several steps. Returns 0 or a negative errno. */
static int survey(struct tracker *tracker, struct file *file)
{
    struct survey *survey = file->survey;
    if (!file->content.compressed) {
        *survey = (struct survey){.length = file->stat.size, .done = true};
        return anchor_read(&file->content, survey->length, &survey->last);
    }
    for (int chunk = 0; !survey->done && chunk < SURVEY_CHUNKS_PER_STEP; chunk++) {
        uint64_t offset = survey->length - MIN(survey->length, ANCHOR_LEN);
        char *bytes = buf_reserve(&tracker->scratch, SURVEY_CHUNK);
        ssize_t got = content_read(&file->content, offset, bytes, SURVEY_CHUNK);
        if (got < 0)
            return (int)got;
        survey->length = offset + (uint64_t)got;
        survey->last = anchor_before((struct known_bytes){offset, {bytes, (size_t)got}}, survey->length);
        survey->done = got < SURVEY_CHUNK;
    }
    return 0;
}

enum verdict { JUDGED, WAITS, NEXT_STEP };

static int wait_until(struct tracker *tracker, struct file *file, int64_t due, const char *remark)
{
    file->remark = remark;
    schedule_file(tracker, file, due);
    return WAITS;
}

/* As a.log.1 is after a.log, and not after a.log.2: two generations may well be equal. */
static bool is_named_after(const struct file *file, const struct file *original)
{
    return lineage_includes(path_name(file->path), path_name(original->path)) ||
           lineage_includes(path_name(original->path), path_name(file->path));
}

/* The file has the bytes of a stream that is still in its own file. */
static int wait_for_original(struct tracker *tracker, struct file *file, struct stream *original)
{
    bool original_is_going = !original->file->folder;
    /* Made since the stream began, it cannot be an earlier generation; and no source asks for it by name. */
    bool is_spare_copy = file->claim != CLAIM_MATCHED && file->stat.identity.birth_ns > original->begun_ns &&
                         is_named_after(file, original->file);
    int64_t due = file->active_at + copy_wait(tracker);
    if (file->deleted) {
        file->passed_over = true;
        return JUDGED;
    }
    original->file->awaited |= file->replaces;
    /* The copy's end becomes an anchor: it proves the copy later, however far the reader gets. */
    if (!file->replaces && !original->compressed && !original->file->zeros_follow) {
        anchors_add(&original->anchors, file->survey->last);
        state_touch(tracker, &original->row);
    }
    if (original_is_going || is_spare_copy || !tracker_stores(tracker))
        return wait_until(tracker, file, NEVER, "a copy of a followed file");
    return tracker->now < due ? wait_until(tracker, file, due, "may be a copy in progress") : JUDGED;
}

static int judge_against(struct tracker *tracker, struct file *file, struct head head)
{
    CLEANUP(kin_free) struct kin kin = kin_of(tracker, file, head);
    bool is_unwanted = file->claim == CLAIM_HEIR_ONLY || file->skips_old_bytes;
    if (!kin.found.streams.count && (!file->content.compressed || is_unwanted))
        return JUDGED;
    int result = survey(tracker, file);
    if (result < 0 || !file->survey->done)
        return result < 0 ? result : NEXT_STEP;

    /* In this order: an original that is truncated after the comparison made the file wait, and one that
     * was truncated before it is found out by the check. Then another may be the true one. */
    struct stream *original;
    do {
        original = kin_original(tracker, &kin, file);
        kin_check(tracker, &kin);
    } while (original && !original->file);
    /* An older copy that has been waiting has the first right to a new orphan. */
    if (tracker->has_new_orphans && !list_is_empty(&tracker->waiting_copies))
        return NEXT_STEP;
    if (original) {
        result = wait_for_original(tracker, file, original);
        if (result == WAITS)
            kin_keep_orphans(&kin, file);
        if (result == WAITS || file->passed_over)
            return result;
    }
    /* A copy that was still growing when it was measured is whole by now. */
    struct file_stat stat;
    if (descriptor_stat(tracker, file, &stat) == 0 && stat.size != file->stat.size)
        return wait_until(tracker, file, tracker->now, "may be a copy in progress");
    struct stream *orphan = kin_orphan(&kin, file);
    if (orphan)
        orphan_inherit(tracker, orphan, file);
    return JUDGED;
}

/* Returns a verdict or a negative errno; after -ENOENT the file is freed. */
static int judge(struct tracker *tracker, struct file *file)
{
    int result = file_refresh(tracker, file);
    if (result < 0)
        return result;
    /* Its compressor would overtake every survey, each of which starts from the top. */
    if (file->content.compressed && file->stat.size > SURVEY_CHUNK && !file->survey->length &&
        tracker->now < file->active_at + ARCHIVE_PACE && tracker_stores(tracker))
        return wait_until(tracker, file, file->active_at + ARCHIVE_PACE, "an unfinished archive");
    bool survey_is_under_way = file->content.inflater && file->survey->length && !file->survey->done;
    if (survey_is_under_way && (result = survey(tracker, file)) == 0 && !file->survey->done)
        return NEXT_STEP;
    struct head head;
    result = result < 0 ? result : admit_inspect(file, &head);
    if (result <= 0)
        return result < 0 ? result : JUDGED;
    result = judge_against(tracker, file, head);
    if (result != JUDGED || file->stream || file->passed_over)
        return result;
    /* Until its first line is whole, a copy cannot be told from any other file. */
    int64_t still_at = file->active_at + MIN(tracker->config->rotate_wait, copy_wait(tracker));
    if (!head.complete && !file->content.compressed && !file->deleted && tracker->now < still_at &&
        tracker_stores(tracker))
        return wait_until(tracker, file, still_at, "waiting for the end of its first line");
    return admit_start(tracker, file, head);
}

static void conclude(struct tracker *tracker, struct file *file, int verdict)
{
    file->awaits_judging = false;
    if (verdict != WAITS)
        dismiss(file);
    content_rest(&file->content);
    if (file->content.compressed)
        file->paced_until = tracker->now + ARCHIVE_PACE;
    if (verdict < 0) {
        file->passed_over |= verdict == -EAGAIN && file->deleted;
        follow_failed(tracker, file, verdict);
    } else if (verdict == WAITS) {
        list_append(&tracker->waiting_copies, &file->queue);
    } else if (file->stream) {
        schedule_file(tracker, file, tracker->now);
    } else {
        follow_rest(tracker, file);
    }
}

void heirs_judge(struct tracker *tracker)
{
    for (struct file *moved; (moved = LIST_HEAD_OF(&tracker->moved_files, struct file, moved));)
        follow_check(tracker, moved);
    if (tracker->has_new_orphans)
        LIST_FOREACH (file, &tracker->waiting_copies, struct file, queue)
            heirs_consider(tracker, file);
    tracker->has_new_orphans = false;
    if (!tracker->to_judge_is_sorted)
        sort_queue(tracker);
    for (int count = 0; count < JUDGED_PER_STEP; count++) {
        struct file *file = LIST_HEAD_OF(&tracker->to_judge, struct file, queue);
        int verdict = file ? judge(tracker, file) : NEXT_STEP;
        if (verdict == NEXT_STEP)
            return;
        if (verdict != -ENOENT)
            conclude(tracker, file, verdict);
    }
}

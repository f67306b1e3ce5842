#include "agent/track/admit.h"

#include "agent/read/predecessor.h"
#include "agent/read/sniff.h"
#include "agent/track/stream.h"

/* Leaves the file alone until it changes, with one notice. */
static void pass_over(struct file *file, const char *reason)
{
    if (!file->notice_given)
        log_info("passing over %s: it is %s", file->path, reason);
    file->remark = reason;
    file->notice_given = file->passed_over = true;
}

static int sample_is_binary(struct content *content, uint64_t offset)
{
    char sample[SNIFF_LEN];
    ssize_t got = content_read(content, offset, sample, sizeof sample);
    return got < 0 ? (int)got : sniff_binary((struct span){sample, (size_t)got});
}

/* A log that starts with junk is still a log, so its end is asked too. */
static int is_binary(struct file *file, struct head head)
{
    int binary = sample_is_binary(&file->content, head.anchor.end - head.anchor.len);
    if (binary <= 0 || file->content.compressed || file->stat.size <= head.anchor.end + SNIFF_LEN)
        return binary;
    char sample[SNIFF_LEN];
    ssize_t got = content_read(&file->content, file->stat.size - sizeof sample, sample, sizeof sample);
    return got < 0 ? (int)got : !sniff_has_lines((struct span){sample, (size_t)got});
}

int admit_inspect(struct file *file, struct head *head)
{
    char start[512];
    int result = content_detect(&file->content);
    ssize_t got = result < 0 ? result : content_read(&file->content, 0, start, sizeof start);
    if (got < 0)
        return (int)got;
    struct span first_bytes = {start, (size_t)got};
    const char *format = sniff_format(first_bytes);
    if (format) {
        pass_over(file, format);
        return 0;
    }
    /* Searching all the room that a writer has set aside is left to when the file shows a change. */
    bool is_still_zeros = file->drained && file->zeros_follow && got > 0 && !start[0];
    result = is_still_zeros ? 0 : head_read(&file->content, head);
    file->drained = file->zeros_follow = result == 0 && got > 0 && !start[0];
    if (result <= 0) {
        file->remark = "empty";
        return result;
    }
    struct cutter *cutter = file->feed->source->cut.cutter;
    int binary = cut_unit(cutter, cut_begin(cutter, first_bytes)) == 1 ? is_binary(file, *head) : 0;
    if (binary > 0)
        pass_over(file, "binary data (for UTF-16 without a BOM, set the source's encoding)");
    return binary < 0 ? binary : !binary;
}

/* Moves `offset` back over NULs that a writer may yet fill, and with `to_line_start` over a half-written
 * line. */
static int back_up(struct content *content, uint64_t *offset, bool to_line_start)
{
    char bytes[16 * KIB];
    bool in_zeros = true;
    while (*offset) {
        size_t len = MIN(*offset, sizeof bytes);
        ssize_t got = content_read(content, *offset - len, bytes, len);
        if (got < (ssize_t)len) {
            *offset = 0;
            return (int)MIN(got, 0);
        }
        for (; len; len--, --*offset) {
            in_zeros &= !bytes[len - 1];
            if (!in_zeros && (!to_line_start || bytes[len - 1] == '\n'))
                return 0;
        }
    }
    return 0;
}

static int skip_old_lines(struct file *file, struct cut_position *first, struct anchor *anchor)
{
    uint64_t offset = file->first_size;
    bool may_be_mid_line =
        (clock_wall_ns() - file->stat.modified_ns) / NS_PER_MS < file->feed->source->flush_after;
    int result = back_up(&file->content, &offset, may_be_mid_line && file->claim == CLAIM_MATCHED);
    if (result < 0 || offset <= first->resume)
        return result;
    first->resume = roundup(offset, cut_unit(file->feed->source->cut.cutter, *first));
    return anchor_read(&file->content, offset, anchor);
}

int admit_start(struct tracker *tracker, struct file *file, struct head head)
{
    if (file->claim == CLAIM_HEIR_ONLY || (file->skips_old_bytes && file->content.compressed)) {
        file->remark = file->skips_old_bytes ? "an archive from before the source's first start"
                                             : "not an archive of a followed file";
        file->passed_over = true;
        return 0;
    }
    char start[4];
    ssize_t got = content_read(&file->content, 0, start, sizeof start);
    if (got < 0)
        return (int)got;
    struct cut_position first = cut_begin(file->feed->source->cut.cutter, (struct span){start, (size_t)got});
    if (file->feed->source->cut.container && !file->skips_old_bytes)
        first =
            predecessor_carry_on(file->feed->source->cut.cutter, first, file->path, file->stat.modified_ns);
    struct anchor anchor = {0};
    int result = file->skips_old_bytes ? skip_old_lines(file, &first, &anchor) : 0;
    if (result < 0)
        return result;
    struct stream *stream = stream_begin(tracker, file, head, first);
    anchors_add(&stream->anchors, anchor);
    stream->irreplaceable = anchor.len > 0;
    log_debug("following %s from byte %llu", file->path, (unsigned long long)first.resume);
    file->skips_old_bytes = false;
    file->verified = true;
    file->remark = NULL;
    return 0;
}

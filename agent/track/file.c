#include "agent/track/file.h"

#include "agent/find/lineage.h"
#include "agent/track/descriptors.h"
#include "agent/track/heirs.h"
#include "agent/track/schedule.h"
#include "agent/track/stream.h"
#include "common/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static uint64_t inode_key(const struct index_link *link)
{
    return INDEX_OWNER(link, struct file, by_inode)->stat.identity.inode;
}

static uint64_t name_key(const struct index_link *link)
{
    return hash_bytes(span_of(path_name(INDEX_OWNER(link, struct file, by_name)->path)), 0);
}

static bool is_same_file(const struct file_stat *a, const struct file_stat *b)
{
    return a->device == b->device && identity_equal(a->identity, b->identity);
}

static struct file *file_on_inode(const struct tracker *tracker, const struct file_stat *stat)
{
    CHAIN_FOREACH (file, index_chain(&tracker->files, stat->identity.inode), struct file, by_inode)
        if (file->stat.identity.inode == stat->identity.inode && file->stat.device == stat->device)
            return file;
    return NULL;
}

struct file *file_with_stat(const struct tracker *tracker, const struct file_stat *stat)
{
    struct file *file = file_on_inode(tracker, stat);
    return file && is_same_file(&file->stat, stat) ? file : NULL;
}

struct file *file_named(const struct folder *folder, const char *name)
{
    CHAIN_FOREACH (file, index_chain(&folder->files, hash_bytes(span_of(name), 0)), struct file, by_name)
        if (strcmp(path_name(file->path), name) == 0)
            return file;
    return NULL;
}

bool file_exists(const struct tracker *tracker, struct identity identity)
{
    CHAIN_FOREACH (file, index_chain(&tracker->files, identity.inode), struct file, by_inode)
        if (identity_equal(file->stat.identity, identity))
            return true;
    return false;
}

bool file_is_at(const struct file *file, const char *path)
{
    struct file_stat stat;
    return stat_at(AT_FDCWD, path, false, &stat) == 0 && is_same_file(&stat, &file->stat);
}

static void leave_folder(struct file *file)
{
    if (file->folder)
        index_remove(&file->folder->files, &file->by_name);
    file->folder = NULL;
}

static void file_free(struct tracker *tracker, struct file *file)
{
    descriptor_close(tracker, file);
    schedule_cancel(tracker, file);
    link_remove(&file->queue);
    link_remove(&file->moved);
    leave_folder(file);
    index_remove(&tracker->files, &file->by_inode);
    shared_path_clear(&file->path);
    shared_path_clear(&file->shown_path);
    free(file->survey);
    free(file);
}

void file_drop(struct tracker *tracker, struct file *file, enum stream_fate fate)
{
    if (file->stream)
        stream_orphan(tracker, file->stream, fate);
    file_free(tracker, file);
}

void files_free_all(struct tracker *tracker)
{
    FILES_FOREACH (file, tracker)
        file_free(tracker, file);
    index_free(&tracker->files);
}

/* Files are keyed by device and inode, and either can change under a file that stays the same. */
static void register_as(struct tracker *tracker, struct file *file, const struct file_stat *stat)
{
    struct file *other = file_on_inode(tracker, stat);
    if (other && other != file)
        file_drop(tracker, other,
                  identity_equal(other->stat.identity, stat->identity) ? FATE_MISSING : FATE_DELETED);
    file->stat = *stat;
    index_file(&tracker->files, &file->by_inode, inode_key);
    if (file->stream)
        stream_follow_file(tracker, file->stream);
}

static void mark_deleted(struct tracker *tracker, struct file *file)
{
    leave_folder(file);
    file->deleted = true;
    list_append(&tracker->deleted_files, &file->open);
}

static void set_paths(struct file *file, const char *path, const char *shown_path)
{
    shared_path_set(&file->path, span_of(path));
    if (strcmp(shown_path, file->path) == 0)
        shared_path_share(&file->shown_path, file->path);
    else
        shared_path_set(&file->shown_path, span_of(shown_path));
}

/* Finds out, through the descriptor, where the file has gone. */
static void trace(struct tracker *tracker, struct file *file)
{
    AUTO_FREE char *path = path_of_descriptor(file->content.fd);
    file->deleted_remotely = path && strncmp(path_name(path), ".nfs", 4) == 0;
    struct file_stat stat;
    bool has_a_name = stat_at(file->content.fd, "", false, &stat) == 0 && stat.links > 0;
    /* A second rename may have overtaken the first; the next poll tries again. */
    if (!path || !has_a_name || file->deleted_remotely || span_ends_with(span_of(path), SPAN(" (deleted)"))) {
        mark_deleted(tracker, file);
        /* Only a scan finds its other hard link. */
        if (has_a_name && !file->deleted_remotely && tracker_follows(tracker))
            tracker->rescan_at = MIN(tracker->rescan_at, tracker->now + POLL_EVERY);
        return;
    }
    set_paths(file, path, path);
    if (file->stream)
        stream_follow_file(tracker, file->stream);
}

bool file_left(struct tracker *tracker, struct file *file, bool unlinked)
{
    leave_folder(file);
    if (file->content.fd < 0) {
        file_drop(tracker, file, unlinked && file->stat.links == 1 ? FATE_DELETED : FATE_MISSING);
        return false;
    }
    trace(tracker, file);
    list_append(&tracker->moved_files, &file->moved);
    file->active_at = tracker->now;
    schedule_file(tracker, file, tracker->now);
    return true;
}

void file_stirred(struct tracker *tracker, struct file *file)
{
    schedule_file(tracker, file, file->paced_until);
}

void file_seen_again(struct tracker *tracker, struct file *file, const struct file_stat *stat)
{
    file->is_listed = true;
    if (stat->size != file->stat.size || stat->modified_ns != file->stat.modified_ns ||
        stat->links != file->stat.links)
        file_stirred(tracker, file);
}

/* start_at, ignore_older and the watermark all come to this: what the file holds now is not shipped. */
static bool predates_source(const struct sighting *sighting)
{
    const struct feed *feed = sighting->feed;
    const struct file_stat *stat = &sighting->stat;
    bool starts_at_end = feed->source->start_at == START_AT_END;
    /* File times come from a coarser clock, and may be a tick behind. */
    bool is_older = stat->modified_ns < feed->since_ns - FILE_CLOCK_TICK_NS;
    if (starts_at_end && feed->is_first_start)
        return true;
    /* Archives are passed over without a row, so they must be known again by their age. */
    if (starts_at_end && span_ends_with(span_of(sighting->path), SPAN(".gz")))
        return is_older && stat->identity.birth_ns < feed->since_ns;
    return is_older && (sighting->claim != CLAIM_MATCHED ||
                        (feed->source->ignore_older &&
                         (clock_wall_ns() - stat->modified_ns) / NS_PER_MS > feed->source->ignore_older));
}

static struct file *file_new(struct tracker *tracker, const struct sighting *sighting)
{
    struct file *file = xmalloc(sizeof *file);
    *file = (struct file){.stat = sighting->stat,
                          .content.fd = -1,
                          .claim = CLAIM_RENAMED,
                          .skips_old_bytes = sighting->stat.size && predates_source(sighting),
                          .first_size = sighting->stat.size,
                          .active_at = tracker->now};
    register_as(tracker, file, &sighting->stat);
    return file;
}

static void take_path(struct tracker *tracker, struct file *file, const struct sighting *sighting)
{
    if (file->path && strcmp(file->path, sighting->path) != 0) {
        list_append(&tracker->moved_files, &file->moved);
        schedule_file(tracker, file, tracker->now);
    }
    leave_folder(file);
    set_paths(file, sighting->path, sighting->shown_path);
    file->folder = sighting->folder;
    if (file->folder)
        index_file(&file->folder->files, &file->by_name, name_key);
    if (file->deleted)
        list_append(&tracker->open_files, &file->open);
    file->deleted = false;
    file->feed = sighting->feed;
    /* A file that has no stream yet keeps the claim under which it was first seen. */
    file->claim = file->stream ? sighting->claim : MIN(file->claim, sighting->claim);
    file->claim_is_current = true;
    file->is_listed = true;
    if (file->stream)
        stream_follow_file(tracker, file->stream);
}

static bool is_unchanged(const struct stream *stream, const struct file_stat *stat)
{
    return stream->file_size == stat->size && stream->modified_ns == stat->modified_ns;
}

/* Returns whether the stream's row shows that the file has nothing more to give. */
static bool rejoin(struct tracker *tracker, struct file *file, struct stream *stream)
{
    stream_attach(tracker, stream, file);
    file->skips_old_bytes = false;
    file->content.compressed = stream->compressed;
    bool unchanged = is_unchanged(stream, &file->stat);
    file->verified = unchanged && stream->compressed;
    file->drained = unchanged && stream->read.resume >= stream->length &&
                    (stream->compressed || stream->length >= file->stat.size) && !stream->loose->resend_until;
    return file->drained;
}

/* Deals with the file that we last saw at the sighting's path. Returns it if it is the one sighted. */
static struct file *greet_occupant(struct tracker *tracker, const struct sighting *sighting, bool *replaced)
{
    struct file *file = sighting->folder ? file_named(sighting->folder, path_name(sighting->path)) : NULL;
    if (!file || is_same_file(&file->stat, &sighting->stat))
        return file;
    struct file_stat held = {0};
    bool is_open = file->content.fd >= 0 && stat_at(file->content.fd, "", false, &held) == 0;
    /* The same file after a remount, or after an overlay copied it up. */
    if (identity_equal(file->stat.identity, sighting->stat.identity) ||
        (is_open && is_same_file(&held, &sighting->stat))) {
        descriptor_close(tracker, file);
        register_as(tracker, file, &sighting->stat);
        schedule_file(tracker, file, tracker->now);
        return file;
    }
    /* Only a file that existed alongside the old one can have been copied from it. */
    int64_t birth_ns = sighting->stat.identity.birth_ns;
    *replaced = is_open
                    ? held.links == 0 && (sighting->moved_here || (birth_ns && birth_ns < held.changed_ns))
                    : sighting->moved_here;
    file_left(tracker, file, false);
    return NULL;
}

/* Without a birth time, an inode under a new name may be a new file. Only the content can tell. */
static bool may_hold(const struct stream *stream, const struct sighting *sighting)
{
    if (!stream || stream->identity.birth_ns)
        return true;
    /* With nothing read, only the first line could be compared. Other logs may start alike, and so may the
     * copy of a later generation: a rotated file that has changed is left to be judged. */
    const char *name = path_name(sighting->path);
    bool may_be_copy = !stream->anchors.count && sighting->claim != CLAIM_RENAMED && is_surely_rotated(name);
    if (!may_be_copy && strcmp(stream_file_path(stream), sighting->path) == 0)
        return true;
    if (!stream->anchors.count && !have_one_stem(name, path_name(stream->home)))
        return false;
    if (stream->compressed || may_be_copy)
        return is_unchanged(stream, &sighting->stat);
    struct content content = {.fd = open(sighting->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    if (content.fd < 0)
        return true;
    int holds = anchors_hold_within(&stream->anchors, &content, UINT64_MAX);
    close(content.fd);
    return holds != 0;
}

/* Where inode numbers repeat, the latest stream of this inode comes before an older one at this path. */
static struct stream *find_missing_stream(const struct tracker *tracker, const struct sighting *sighting)
{
    struct identity identity = sighting->stat.identity;
    struct stream *here = stream_missing_from(tracker, identity, sighting->path);
    struct stream *latest = identity.birth_ns ? here : stream_missing_from(tracker, identity, "");
    if (may_hold(latest, sighting))
        return latest;
    return here != latest && may_hold(here, sighting) ? here : NULL;
}

void file_sighted(struct tracker *tracker, const struct sighting *sighting)
{
    bool replaced = false;
    struct file *file = greet_occupant(tracker, sighting, &replaced);
    if (!file)
        file = file_with_stat(tracker, &sighting->stat);
    if (file && file->content.fd < 0 && !may_hold(file->stream, sighting)) {
        file_drop(tracker, file, FATE_MISSING);
        file = NULL;
    }
    if (file) {
        bool is_second_name = file->folder && strcmp(file->path, sighting->path) != 0 &&
                              file->claim <= sighting->claim && file_is_at(file, file->path);
        if (!is_second_name) {
            take_path(tracker, file, sighting);
            file_seen_again(tracker, file, &sighting->stat);
        } else if (sighting->stat.size != file->stat.size || file->stat.links == 1) {
            file_stirred(tracker, file);
        }
        return;
    }
    struct stream *stream = find_missing_stream(tracker, sighting);
    if (!stream && sighting->claim == CLAIM_RENAMED)
        return;
    file = file_new(tracker, sighting);
    file->replaces = replaced;
    take_path(tracker, file, sighting);
    if (!stream)
        heirs_consider(tracker, file);
    else if (rejoin(tracker, file, stream) &&
             (stream->last_path ? file->folder != NULL : !descriptors_are_spare(tracker)))
        return;
    schedule_file(tracker, file, tracker->now);
}

int file_refresh(struct tracker *tracker, struct file *file)
{
    struct file_stat stat;
    int result = descriptor_stat(tracker, file, &stat);
    if (result == -ENOENT || result == -ESTALE) {
        file_drop(tracker, file,
                  result == -ESTALE && !file_is_at(file, file->path) ? FATE_DELETED : FATE_MISSING);
        tracker->rescan_at =
            result == -ESTALE ? MIN(tracker->rescan_at, tracker->now + POLL_EVERY) : tracker->rescan_at;
        return -ENOENT;
    }
    if (result < 0)
        return result;
    if (stat.size != file->stat.size || stat.modified_ns != file->stat.modified_ns) {
        file->active_at = tracker->now;
        if (file->survey)
            *file->survey = (struct survey){0};
        file->drained = file->passed_over = false;
        if (file->content.compressed) {
            descriptor_rest(tracker, file);
            file->verified = false;
        }
    }
    if (stat.size < file->first_size)
        file->skips_old_bytes = false;
    if (!is_same_file(&stat, &file->stat))
        register_as(tracker, file, &stat);
    file->stat = stat;
    /* An unlinked file keeps its place in its folder until the event or the scan says what took it. */
    if (!file->deleted && !file->folder && !file_is_at(file, file->path))
        trace(tracker, file);
    return 0;
}

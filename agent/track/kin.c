#include "agent/track/kin.h"

#include "agent/find/lineage.h"
#include "agent/track/descriptors.h"
#include "agent/track/file.h"
#include "agent/track/follow.h"
#include "agent/track/olddirs.h"

#include <fcntl.h>

/* Generations of a log may start alike, but not for this long. */
#define BANNER_MAX (64 * KIB)

void kin_free(struct kin *kin)
{
    VEC_FREE(&kin->found.streams);
}

/* Without a birth time, a directory that was moved could not be told from a new one on its inode. */
static bool share_folder(const struct file *file, const struct stream *stream)
{
    struct span folder = path_folder(file->path);
    return span_equal(folder, path_folder(stream->home)) ||
           span_equal(folder, path_folder(stream_file_path(stream))) ||
           (file->folder && stream->folder.birth_ns &&
            identity_equal(file->folder->identity, stream->folder));
}

static bool may_descend_from(const struct file *file, const struct stream *stream, bool has_live_neighbour)
{
    /* Archives that lie side by side are generations, however alike they are. */
    if (file->content.compressed && stream->compressed && stream->file && stream->file->folder &&
        stream->file->folder == file->folder)
        return false;
    if (stream->fate == FATE_TRUNCATED && identity_equal(stream->identity, file->stat.identity) &&
        !file->content.compressed)
        return false;
    /* Another folder counts only where rotated files are put aside, as with logrotate's olddir. */
    if (!share_folder(file, stream) && (has_live_neighbour || !looks_rotated(path_name(file->path))))
        return false;
    /* What was finished before the stream's first file was made is no copy of it. */
    return !file->stat.identity.birth_ns ||
           MAX(file->stat.identity.birth_ns, file->stat.modified_ns) >= stream->born_ns;
}

/* The file called `name` in the directory that this one was put aside from, if it was. */
static struct file *file_at_origin(const struct tracker *tracker, const struct file *file, const char *name)
{
    AUTO_FREE char *folder = xasprintf("%.*s", SPAN_ARG(path_folder(file->shown_path)));
    AUTO_FREE char *aside = path_join(folder, name);
    AUTO_FREE char *above = xasprintf("%.*s/%s", SPAN_ARG(path_folder(folder)), name);
    const char *path = olddirs_live_path(file->feed, aside);
    if (!path && looks_like_olddir(span_of(path_name(folder))))
        path = above;
    struct file_stat stat;
    return path && stat_at(AT_FDCWD, path, false, &stat) == 0 ? file_with_stat(tracker, &stat) : NULL;
}

struct kin kin_of(struct tracker *tracker, struct file *file, struct head head)
{
    struct kin kin = {0};
    const char *name = path_name(file->path);
    bool has_live_neighbour = false;
    for (struct lineage lineage = lineage_of(name); lineage_next(&lineage);) {
        struct file *neighbour = file->folder ? file_named(file->folder, lineage.name) : NULL;
        has_live_neighbour |= neighbour && !looks_rotated(lineage.name);
        struct file *original = neighbour ? neighbour : file_at_origin(tracker, file, lineage.name);
        if (original && !file_is_with_judge(original))
            follow_check(tracker, original);
        if (lineage.certain && !file->content.compressed)
            streams_named(tracker, lineage.name, head, &kin.found);
    }
    AUTO_FREE char *archive_name = xasprintf("%s.gz", name);
    if (file->content.compressed)
        streams_of_stem(tracker, name, head, &kin.found);
    else
        streams_named(tracker, archive_name, head, &kin.found);
    if (file->replaces && !file->content.compressed)
        streams_named(tracker, name, head, &kin.found);
    /* Without a birth time it may be this very file's, which could not be told before the judging. */
    struct stream *unread = stream_missing_from(tracker, file->stat.identity, file->path);
    if (unread && !unread->anchors.count)
        VEC_PUSH(&kin.found.streams, unread);

    size_t kept = 0;
    VEC_FOREACH (stream, &kin.found.streams)
        if (may_descend_from(file, *stream, has_live_neighbour))
            kin.found.streams.items[kept++] = *stream;
    kin.found.streams.count = kept;
    return kin;
}

/* Whether the file agrees with every anchor that it is long enough to contain. */
static bool agrees_with_anchors(const struct stream *stream, struct file *file)
{
    const struct anchors *anchors = &stream->anchors;
    /* An archive of a file that was read to its end is the usual case, and need not be unpacked again. */
    if (file->content.compressed && anchors->count) {
        struct anchor newest = anchors->places[anchors->count - 1];
        if (newest.end == file->survey->last.end && newest.len == file->survey->last.len)
            return newest.hash == file->survey->last.hash &&
                   anchors_hold_within(anchors, &file->content, 0) > 0;
    }
    return anchors_hold_within(anchors, &file->content, file->survey->length) > 0;
}

static bool is_short_of(const struct stream *stream, const struct file *file)
{
    return file->survey->length < anchors_end(&stream->anchors);
}

static bool is_unpacked_from(const struct file *file, const struct file *archive)
{
    AUTO_FREE char *path = xasprintf("%s.gz", file->path);
    return strcmp(path, archive->path) == 0;
}

static bool repeats(struct tracker *tracker, struct file *file, struct stream *stream)
{
    struct file *original = stream->file;
    struct file_stat stat;
    if (original->content.compressed)
        return (file->survey->length == stream->length ||
                (file->survey->length < stream->length && is_unpacked_from(file, original))) &&
               agrees_with_anchors(stream, file);
    if (descriptor_stat(tracker, original, &stat) == 0 &&
        anchor_holds(file->survey->last, &original->content, (struct known_bytes){0}) > 0)
        return descriptor_stat(tracker, file, &stat) == 0 && agrees_with_anchors(stream, file);
    /* A replacement is longer than what it replaces. */
    return file->replaces && original->deleted && !is_short_of(stream, file) &&
           agrees_with_anchors(stream, file);
}

struct stream *kin_original(struct tracker *tracker, const struct kin *kin, struct file *file)
{
    VEC_FOREACH (stream, &kin->found.streams)
        if ((*stream)->file && repeats(tracker, file, *stream))
            return *stream;
    return NULL;
}

void kin_check(struct tracker *tracker, const struct kin *kin)
{
    VEC_FOREACH (stream, &kin->found.streams)
        if ((*stream)->file)
            follow_check(tracker, (*stream)->file);
}

/* How far into the stream go the anchors that the file is long enough to contain. */
static uint64_t vouched_for(const struct stream *stream, const struct file *file)
{
    struct anchors contained = stream->anchors;
    anchors_drop_past(&contained, file->survey->length);
    return contained.count ? anchors_end(&contained) : 0;
}

static bool fits_better(const struct stream *a, const struct stream *b, const struct file *file)
{
    if (vouched_for(a, file) != vouched_for(b, file))
        return vouched_for(a, file) > vouched_for(b, file);
    /* Any file with its first line fits a stream that was never read. */
    if (!a->anchors.count != !b->anchors.count)
        return !b->anchors.count;
    if (is_short_of(a, file) != is_short_of(b, file))
        return is_short_of(b, file);
    return a->begun_ns < b->begun_ns;
}

/* Under copytruncate the reader is often past the copy's end. Unless an anchor vouches for the copy beyond
 * any banner, only its age tells it from other generations: it was made while we were reading the stream. */
static bool may_be_short_copy(const struct stream *stream, const struct file *file)
{
    uint64_t proven = vouched_for(stream, file);
    if (file->replaces)
        return false;
    if (proven == file->survey->length || proven > stream->anchors.head.anchor.end + BANNER_MAX)
        return true;
    int64_t birth_ns = file->stat.identity.birth_ns;
    int64_t begun_ns =
        birth_ns >= stream->begun_ns ? MIN(birth_ns, file->stat.modified_ns) : file->stat.modified_ns;
    /* A file that is older than the stream's own is an earlier generation that was written late. */
    if (birth_ns && birth_ns < stream->born_ns)
        return false;
    return (stream->fate == FATE_TRUNCATED || (stream->fate == FATE_MISSING && !stream->last_path)) &&
           file->stat.modified_ns >= stream->begun_ns && begun_ns <= stream->modified_ns;
}

struct stream *kin_orphan(const struct kin *kin, struct file *file)
{
    struct stream *best = NULL;
    VEC_FOREACH (candidate, &kin->found.streams) {
        struct stream *stream = *candidate;
        if (stream->file || (best && !fits_better(stream, best, file)))
            continue;
        if ((!is_short_of(stream, file) || may_be_short_copy(stream, file)) &&
            agrees_with_anchors(stream, file))
            best = stream;
    }
    return best;
}

void kin_keep_orphans(const struct kin *kin, const struct file *file)
{
    VEC_FOREACH (stream, &kin->found.streams)
        if (!(*stream)->file && file->heap_place)
            (*stream)->orphaned_at = MAX((*stream)->orphaned_at, file->due);
}

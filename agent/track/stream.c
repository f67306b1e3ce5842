#include "agent/track/stream.h"

#include "agent/find/lineage.h"
#include "agent/track/feed.h"
#include "agent/track/state.h"

#include <inttypes.h>

#define TAIL_BYTES_MAX (4 * MIB)
#define KEPT_CUTS_MAX 1000

/* Part of every file UUID, like the wording of the name hashed with it: neither ever changes. */
static const uuid_t id_namespace = {0x6b, 0x1f, 0x0c, 0x52, 0x9a, 0x3e, 0x4d, 0x07,
                                    0xb8, 0x41, 0x5e, 0xd2, 0x73, 0x90, 0xac, 0x16};

/* An unfinished first line may become any line, so all such streams share a key. */
static uint64_t kin_key(const char *name, struct head head)
{
    return hash_bytes(span_of(name), head.complete ? head.anchor.hash : 0);
}

static void index_stream(struct tracker *tracker, struct stream *stream)
{
    const char *name = path_name(stream->home);
    index_move(&tracker->streams_by_inode, &stream->by_inode, stream->identity.inode);
    index_move(&tracker->streams_by_name, &stream->by_name, kin_key(name, stream->anchors.head));
    index_move(&tracker->streams_by_stem, &stream->by_stem,
               kin_key(lineage_stem(name).name, stream->anchors.head));
}

static void collect(const struct index *index, size_t link_offset, const char *name, struct head head,
                    struct stream_list *found)
{
    uint64_t key = kin_key(name, head);
    for (const struct link *link = NULL; (link = index_next(index, key, link));)
        VEC_PUSH(&found->streams, link_owner(link, link_offset));
    if (head.complete)
        collect(index, link_offset, name, (struct head){0}, found);
}

void streams_named(const struct tracker *tracker, const char *name, struct head head,
                   struct stream_list *found)
{
    collect(&tracker->streams_by_name, offsetof(struct stream, by_name), name, head, found);
}

void streams_of_stem(const struct tracker *tracker, const char *name, struct head head,
                     struct stream_list *found)
{
    collect(&tracker->streams_by_stem, offsetof(struct stream, by_stem), lineage_stem(name).name, head,
            found);
}

static struct stream *next_of_inode(const struct tracker *tracker, uint64_t inode, const struct stream *after)
{
    return link_owner(index_next(&tracker->streams_by_inode, inode, after ? &after->by_inode.link : NULL),
                      offsetof(struct stream, by_inode));
}

struct stream *stream_of_inode(const struct tracker *tracker, uint64_t inode)
{
    return next_of_inode(tracker, inode, NULL);
}

struct stream *stream_missing_from(const struct tracker *tracker, struct identity identity, const char *path)
{
    struct stream *found = NULL;
    for (struct stream *stream = NULL; (stream = next_of_inode(tracker, identity.inode, stream));) {
        if (stream->fate != FATE_MISSING || !identity_equal(stream->identity, identity))
            continue;
        /* There are several only where inode numbers repeat and there is no birth time. */
        if (strcmp(stream_file_path(stream), path) == 0)
            return stream;
        if (!found || stream->modified_ns > found->modified_ns)
            found = stream;
    }
    return found;
}

struct stream *stream_begin(struct tracker *tracker, struct file *file, struct head head,
                            struct cut_position first)
{
    struct stream *stream = xmalloc(sizeof *stream);
    *stream = (struct stream){
        .row.kind = ROW_STREAM,
        .path = xstrdup(file->shown_path ? file->shown_path : file->path),
        .home = xstrdup(file->path),
        .begun_ns = clock_wall_ns(),
        .born_ns = file->content.compressed ? 0 : MIN(file->stat.identity.birth_ns, file->stat.modified_ns),
        .first = first,
        .checkpoint = first,
        .read = first,
        .anchors.head = head,
        .length = MAX(head.anchor.end, file->content.compressed ? file->survey.length : file->stat.size),
        .file_size = file->stat.size,
        .modified_ns = file->stat.modified_ns,
        .compressed = file->content.compressed,
    };
    list_append(&tracker->streams, &stream->all);
    stream_attach(tracker, stream, file);
    return stream;
}

void stream_restore(struct tracker *tracker, struct stream *stream)
{
    stream_rewind(stream, stream->checkpoint);
    if (stream->fate == FATE_NONE)
        stream->fate = FATE_MISSING;
    stream->orphaned_at = tracker->now;
    list_append(&tracker->streams, &stream->all);
    list_append(&tracker->orphans, &stream->orphaned);
    index_stream(tracker, stream);
    if (stream->named)
        map_put(&tracker->streams_by_id, MAP_KEY(stream->id), stream);
}

void stream_free(struct tracker *tracker, struct stream *stream)
{
    if (map_get(&tracker->streams_by_id, MAP_KEY(stream->id)) == stream)
        map_remove(&tracker->streams_by_id, MAP_KEY(stream->id));
    index_remove(&tracker->streams_by_inode, &stream->by_inode);
    index_remove(&tracker->streams_by_name, &stream->by_name);
    index_remove(&tracker->streams_by_stem, &stream->by_stem);
    link_remove(&stream->row.unsaved);
    link_remove(&stream->orphaned);
    link_remove(&stream->all);
    stream_keep_tail(tracker, stream, SPAN(""));
    VEC_FREE(&stream->cuts);
    free(stream->path);
    free(stream->home);
    free(stream->last_path);
    free(stream);
}

static void used_id_free(void *used)
{
    link_remove(&((struct used_id *)used)->row.unsaved);
    free(used);
}

void streams_free_all(struct tracker *tracker)
{
    LIST_FOREACH (stream, &tracker->streams, struct stream, all)
        stream_free(tracker, stream);
    map_clear(&tracker->used_ids, used_id_free);
    map_clear(&tracker->streams_by_id, NULL);
    index_free(&tracker->streams_by_inode);
    index_free(&tracker->streams_by_name);
    index_free(&tracker->streams_by_stem);
}

void stream_name(struct tracker *tracker, struct stream *stream)
{
    for (uint64_t generation = 0; !stream->named; generation++) {
        AUTO_FREE char *name = xasprintf(
            "%s\n%s\n%" PRIu64 "\n%" PRId64 "\n%" PRIu64 "\n%016" PRIx64 "\n%" PRIu64, tracker->machine_id,
            tracker->config->host_name, stream->identity.inode, stream->identity.birth_ns,
            stream->anchors.head.anchor.end, stream->anchors.head.anchor.hash, generation);
        uuid_generate_sha1(stream->id, id_namespace, name, strlen(name));
        stream->named = !map_get(&tracker->streams_by_id, MAP_KEY(stream->id)) &&
                        !map_get(&tracker->used_ids, MAP_KEY(stream->id));
        stream->irreplaceable |= generation > 0 || !stream->anchors.head.complete;
    }
    map_put(&tracker->streams_by_id, MAP_KEY(stream->id), stream);
}

void stream_retire_id(struct tracker *tracker, const struct stream *stream)
{
    if (!stream->named || map_get(&tracker->used_ids, MAP_KEY(stream->id)))
        return;
    struct used_id *used = xmalloc(sizeof *used);
    *used = (struct used_id){.row.kind = ROW_USED_ID, .identity = stream->identity};
    uuid_copy(used->id, stream->id);
    map_put(&tracker->used_ids, MAP_KEY(used->id), used);
    state_touch(tracker, &used->row);
}

void stream_set_head(struct tracker *tracker, struct stream *stream, struct head head)
{
    stream->anchors.head = head;
    index_stream(tracker, stream);
    state_touch(tracker, &stream->row);
}

void stream_keep_tail(struct tracker *tracker, struct stream *stream, struct span tail)
{
    tracker->tail_bytes -= (int64_t)stream->tail.len;
    buf_free(&stream->tail);
    if (tracker->tail_bytes + (int64_t)tail.len <= TAIL_BYTES_MAX)
        buf_add(&stream->tail, tail);
    tracker->tail_bytes += (int64_t)stream->tail.len;
}

void stream_rewind(struct stream *stream, struct cut_position position)
{
    stream->read = stream->checkpoint = position;
    stream->next_cut = 0;
}

void stream_prune_cuts(struct stream *stream)
{
    size_t excess = stream->cuts.count > KEPT_CUTS_MAX ? stream->cuts.count - KEPT_CUTS_MAX : 0;
    size_t kept = 0;
    size_t next_cut = stream->next_cut;
    for (size_t i = 0; i < stream->cuts.count; i++) {
        struct stored_cut cut = stream->cuts.items[i];
        bool passed = i < next_cut && cut.offset < MIN(stream->checkpoint.resume, stream->checkpoint.covered);
        if (passed && (!cut.mattered || i < excess))
            stream->next_cut--;
        else
            stream->cuts.items[kept++] = cut;
    }
    stream->cuts.count = kept;
}

static void set_text(char **text, const char *value)
{
    free(*text);
    *text = value ? xstrdup(value) : NULL;
}

/* A rotated name leaves the stream at home; any other name that a source takes is a move. */
static bool has_moved_house(const struct stream *stream, const struct file *file)
{
    if (!file->folder || file->claim != CLAIM_MATCHED || strcmp(file->path, stream->home) == 0)
        return false;
    const char *name = path_name(file->path);
    return !looks_rotated(name) || strcmp(name, path_name(stream->home)) == 0 ||
           !have_one_stem(name, path_name(stream->home));
}

void stream_follow_file(struct tracker *tracker, struct stream *stream)
{
    struct file *file = stream->file;
    const char *shown = file->shown_path ? file->shown_path : file->path;
    bool moved = has_moved_house(stream, file);
    bool at_home = moved || strcmp(file->path, stream->home) == 0;
    /* Rotation takes no line from its source's redaction and parser, whoever matches the new name. */
    if (!at_home && file->feed != stream->feed && stream->feed && feed_wants(stream->feed, stream->path))
        file->feed = stream->feed;
    bool shown_anew =
        at_home && file->folder && file->claim == CLAIM_MATCHED && strcmp(shown, stream->path) != 0;
    if (!moved && !shown_anew && stream->feed == file->feed &&
        strcmp(stream_file_path(stream), file->path) == 0 &&
        identity_equal(stream->identity, file->stat.identity))
        return;
    if (moved)
        set_text(&stream->home, file->path);
    if (shown_anew)
        set_text(&stream->path, shown);
    set_text(&stream->last_path, at_home ? NULL : file->path);
    stream->feed = file->feed;
    stream->identity = file->stat.identity;
    if (file->folder)
        stream->folder = file->folder->identity;
    index_stream(tracker, stream);
    state_touch(tracker, &stream->row);
}

void stream_attach(struct tracker *tracker, struct stream *stream, struct file *file)
{
    if (stream->settled)
        state_touch(tracker, &stream->row);
    link_remove(&stream->orphaned);
    stream->fate = FATE_NONE;
    stream->settled = false;
    stream->file = file;
    file->stream = stream;
    stream_follow_file(tracker, stream);
}

void stream_orphan(struct tracker *tracker, struct stream *stream, enum stream_fate fate)
{
    stream->file->stream = NULL;
    stream->file = NULL;
    stream->fate = fate;
    stream->orphaned_at = tracker->now;
    stream->orphaned_in_scan = tracker->scans_begun;
    list_append(&tracker->orphans, &stream->orphaned);
    tracker->has_new_orphans = true;
    /* Without a birth time, the next file to get the inode number could not be told from this one. */
    if (fate == FATE_TRUNCATED || (fate == FATE_DELETED && !stream->identity.birth_ns))
        stream_retire_id(tracker, stream);
    state_touch(tracker, &stream->row);
}

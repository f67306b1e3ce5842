#include "agent/track/stream.h"

#include "agent/find/lineage.h"
#include "agent/track/feed.h"
#include "agent/track/state.h"
#include "common/hash.h"

#include <inttypes.h>

#define TAIL_BYTES_MAX (4 * MIB)
#define KEPT_CUTS_MAX 1000

/* Part of every file UUID, like the wording of the name hashed with it: neither ever changes. */
static const uuid_t id_namespace = {0x6b, 0x1f, 0x0c, 0x52, 0x9a, 0x3e, 0x4d, 0x07,
                                    0xb8, 0x41, 0x5e, 0xd2, 0x73, 0x90, 0xac, 0x16};

static const struct loose_ends no_loose_ends;

/* An unfinished first line may become any line, so all such streams share a key. */
static uint64_t kin_key(const char *name, struct head head)
{
    return hash_bytes(span_of(name), head.complete ? head.anchor.hash : 0);
}

static uint64_t inode_key(const struct index_link *link)
{
    return INDEX_OWNER(link, struct stream, by_inode)->identity.inode;
}

static uint64_t name_key(const struct index_link *link)
{
    const struct stream *stream = INDEX_OWNER(link, struct stream, by_name);
    return kin_key(path_name(stream->home), stream->anchors.head);
}

static uint64_t stem_key(const struct index_link *link)
{
    const struct stream *stream = INDEX_OWNER(link, struct stream, by_stem);
    return kin_key(lineage_stem(path_name(stream->home)).name, stream->anchors.head);
}

static void index_stream(struct tracker *tracker, struct stream *stream)
{
    index_file(&tracker->streams_by_inode, &stream->by_inode, inode_key);
    index_file(&tracker->streams_by_name, &stream->by_name, name_key);
    index_file(&tracker->streams_by_stem, &stream->by_stem, stem_key);
}

static void collect(const struct index *index, index_key_of *key_of, size_t link_offset, const char *name,
                    struct head head, struct stream_list *found)
{
    uint64_t key = kin_key(name, head);
    for (const struct index_link *link = index_chain(index, key); link; link = link->next)
        if (key_of(link) == key)
            VEC_PUSH(&found->streams, link_owner(link, link_offset));
    if (head.complete)
        collect(index, key_of, link_offset, name, (struct head){0}, found);
}

void streams_named(const struct tracker *tracker, const char *name, struct head head,
                   struct stream_list *found)
{
    collect(&tracker->streams_by_name, name_key, offsetof(struct stream, by_name), name, head, found);
}

void streams_of_stem(const struct tracker *tracker, const char *name, struct head head,
                     struct stream_list *found)
{
    collect(&tracker->streams_by_stem, stem_key, offsetof(struct stream, by_stem), lineage_stem(name).name,
            head, found);
}

struct stream *stream_of_inode(const struct tracker *tracker, uint64_t inode)
{
    CHAIN_FOREACH (stream, index_chain(&tracker->streams_by_inode, inode), struct stream, by_inode)
        if (stream->identity.inode == inode)
            return stream;
    return NULL;
}

struct stream *stream_missing_from(const struct tracker *tracker, struct identity identity, const char *path)
{
    struct stream *found = NULL;
    CHAIN_FOREACH (stream, index_chain(&tracker->streams_by_inode, identity.inode), struct stream, by_inode) {
        if (stream->fate != FATE_MISSING || !identity_equal(stream->identity, identity))
            continue;
        /* There are several only where inode numbers repeat and there is no birth time. */
        if (strcmp(stream_file_path(stream), path) == 0)
            return stream;
        if (!found || stream->modified_ns > found->modified_ns ||
            (stream->modified_ns == found->modified_ns && stream->begun_ns > found->begun_ns))
            found = stream;
    }
    return found;
}

struct stream *stream_new(void)
{
    struct stream *stream = xmalloc(sizeof *stream);
    *stream = (struct stream){.row.kind = ROW_STREAM, .loose = &no_loose_ends};
    return stream;
}

struct stream *stream_begin(struct tracker *tracker, struct file *file, struct head head,
                            struct cut_position first)
{
    struct stream *stream = stream_new();
    shared_path_share(&stream->path, file->shown_path);
    shared_path_share(&stream->home, file->path);
    stream->compressed = file->content.compressed;
    stream->begun_ns = clock_wall_ns();
    stream->born_ns = stream->compressed ? 0 : MIN(file->stat.identity.birth_ns, file->stat.modified_ns);
    stream->first = stream->checkpoint = stream->read = first;
    stream->anchors.head = head;
    stream->length = MAX(head.anchor.end, stream->compressed ? file->survey->length : file->stat.size);
    stream->file_size = file->stat.size;
    stream->modified_ns = file->stat.modified_ns;
    stream_attach(tracker, stream, file);
    return stream;
}

void stream_restore(struct tracker *tracker, struct stream *stream)
{
    stream_rewind(stream, stream->checkpoint);
    if (stream->fate == FATE_NONE)
        stream->fate = FATE_MISSING;
    stream->orphaned_at = tracker->now;
    list_append(&tracker->orphans, &stream->orphaned);
    index_stream(tracker, stream);
}

void stream_free(struct tracker *tracker, struct stream *stream)
{
    index_remove(&tracker->streams_by_inode, &stream->by_inode);
    index_remove(&tracker->streams_by_name, &stream->by_name);
    index_remove(&tracker->streams_by_stem, &stream->by_stem);
    link_remove(&stream->row.unsaved);
    link_remove(&stream->orphaned);
    stream_keep_tail(tracker, stream, SPAN(""));
    if (stream->loose != &no_loose_ends) {
        free(stream->loose->cuts.items);
        free(stream_loose_ends(stream));
    }
    shared_path_clear(&stream->path);
    shared_path_clear(&stream->home);
    shared_path_clear(&stream->last_path);
    free(stream);
}

static void used_id_free(void *used)
{
    link_remove(&((struct used_id *)used)->row.unsaved);
    free(used);
}

void streams_free_all(struct tracker *tracker)
{
    STREAMS_FOREACH (stream, tracker)
        stream_free(tracker, stream);
    map_clear(&tracker->used_ids, used_id_free);
    index_free(&tracker->streams_by_inode);
    index_free(&tracker->streams_by_name);
    index_free(&tracker->streams_by_stem);
}

/* A stream that has left the inode that its id came from has retired the id. */
static bool is_id_taken(const struct tracker *tracker, const struct stream *unnamed)
{
    CHAIN_FOREACH (stream, index_chain(&tracker->streams_by_inode, unnamed->identity.inode), struct stream,
                   by_inode)
        if (stream->named && uuid_compare(stream->id, unnamed->id) == 0)
            return true;
    return map_get(&tracker->used_ids, MAP_KEY(unnamed->id)) != NULL;
}

void stream_name(struct tracker *tracker, struct stream *stream)
{
    for (uint64_t generation = 0; !stream->named; generation++) {
        AUTO_FREE char *name = xasprintf(
            "%s\n%s\n%" PRIu64 "\n%" PRId64 "\n%" PRIu64 "\n%016" PRIx64 "\n%" PRIu64, tracker->machine_id,
            tracker->config->host_name, stream->identity.inode, stream->identity.birth_ns,
            stream->anchors.head.anchor.end, stream->anchors.head.anchor.hash, generation);
        uuid_generate_sha1(stream->id, id_namespace, name, strlen(name));
        stream->named = !is_id_taken(tracker, stream);
        stream->irreplaceable |= generation > 0 || !stream->anchors.head.complete;
    }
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

struct loose_ends *stream_loose_ends(struct stream *stream)
{
    if (stream->loose == &no_loose_ends)
        stream->loose = xcalloc(1, sizeof *stream->loose);
    return (struct loose_ends *)stream->loose;
}

void stream_keep_tail(struct tracker *tracker, struct stream *stream, struct span tail)
{
    if (!tail.len && !stream->loose->tail.len)
        return;
    struct buf *kept = &stream_loose_ends(stream)->tail;
    tracker->tail_bytes -= (int64_t)kept->len;
    buf_free(kept);
    if (tracker->tail_bytes + (int64_t)tail.len <= TAIL_BYTES_MAX)
        buf_add(kept, tail);
    tracker->tail_bytes += (int64_t)kept->len;
}

void stream_rewind(struct stream *stream, struct cut_position position)
{
    stream->read = stream->checkpoint = position;
    if (stream->loose->next_cut)
        stream_loose_ends(stream)->next_cut = 0;
}

void stream_prune_cuts(struct stream *stream)
{
    if (!stream->loose->cuts.count)
        return;
    struct loose_ends *loose = stream_loose_ends(stream);
    size_t excess = loose->cuts.count > KEPT_CUTS_MAX ? loose->cuts.count - KEPT_CUTS_MAX : 0;
    size_t kept = 0;
    size_t next_cut = loose->next_cut;
    for (size_t i = 0; i < loose->cuts.count; i++) {
        struct stored_cut cut = loose->cuts.items[i];
        bool passed = i < next_cut && cut.offset < MIN(stream->checkpoint.resume, stream->checkpoint.covered);
        if (passed && (!cut.mattered || i < excess))
            loose->next_cut--;
        else
            loose->cuts.items[kept++] = cut;
    }
    loose->cuts.count = kept;
}

/* A stream from the store has copies of its own. */
static void share_paths_with(struct stream *stream, const struct file *file)
{
    const char **real = stream->last_path ? &stream->last_path : &stream->home;
    if (strcmp(*real, file->path) == 0)
        shared_path_share(real, file->path);
    if (strcmp(stream->path, file->shown_path) == 0)
        shared_path_share(&stream->path, file->shown_path);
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
    share_paths_with(stream, file);
    bool moved = has_moved_house(stream, file);
    bool at_home = moved || strcmp(file->path, stream->home) == 0;
    /* Rotation takes no line from its source's redaction and parser, whoever matches the new name. */
    if (!at_home && file->feed != stream->feed && stream->feed && feed_wants(stream->feed, stream->path))
        file->feed = stream->feed;
    bool shown_anew =
        at_home && file->folder && file->claim == CLAIM_MATCHED && stream->path != file->shown_path;
    if (!moved && !shown_anew && stream->feed == file->feed && stream_file_path(stream) == file->path &&
        identity_equal(stream->identity, file->stat.identity))
        return;
    if (moved)
        shared_path_share(&stream->home, file->path);
    if (shown_anew)
        shared_path_share(&stream->path, file->shown_path);
    shared_path_share(&stream->last_path, at_home ? NULL : file->path);
    stream->feed = file->feed;
    if (!identity_equal(stream->identity, file->stat.identity))
        stream_retire_id(tracker, stream);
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
    stream->orphaned_in_scan = (uint32_t)tracker->scans_begun;
    list_append(&tracker->orphans, &stream->orphaned);
    tracker->has_new_orphans = tracker->has_orphans_to_place = true;
    /* Without a birth time, the next file to get the inode number could not be told from this one. */
    if (fate == FATE_TRUNCATED || (fate == FATE_DELETED && !stream->identity.birth_ns))
        stream_retire_id(tracker, stream);
    state_touch(tracker, &stream->row);
}

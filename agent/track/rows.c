#include "agent/track/rows.h"

#include "agent/track/feed.h"
#include "agent/track/stream.h"

/* One walk over the members both writes and reads, so the two cannot drift apart. A row is its kind, then
 * LEB128 numbers and length-prefixed bytes. */
struct codec {
    struct buf *out; /* NULL when reading */
    struct cursor in;
};

static uint64_t code_number(struct codec *codec, uint64_t value)
{
    if (!codec->out)
        return cursor_varint(&codec->in);
    buf_add_varint(codec->out, value);
    return value;
}

#define CODE(codec, member) ((member) = (typeof(member))code_number(codec, (uint64_t)(member)))

static struct span code_bytes(struct codec *codec, struct span bytes)
{
    if (!codec->out)
        return cursor_sized(&codec->in);
    buf_add_sized(codec->out, bytes);
    return bytes;
}

static void code_text(struct codec *codec, char **text)
{
    struct span bytes = code_bytes(codec, span_of(*text));
    if (!codec->out && bytes.len)
        *text = xstrndup(bytes.data, bytes.len);
}

static void code_path(struct codec *codec, const char **path)
{
    struct span bytes = code_bytes(codec, span_of(*path));
    if (!codec->out)
        shared_path_set(path, bytes);
}

static void code_id(struct codec *codec, uuid_t id)
{
    if (codec->out) {
        buf_add(codec->out, (struct span){(const char *)id, sizeof(uuid_t)});
        return;
    }
    struct span bytes = cursor_bytes(&codec->in, sizeof(uuid_t));
    memcpy(id, bytes.data, bytes.len);
}

static void code_identity(struct codec *codec, struct identity *identity)
{
    CODE(codec, identity->inode);
    CODE(codec, identity->birth_ns);
}

static void code_position(struct codec *codec, struct cut_position *position)
{
    CODE(codec, position->resume);
    CODE(codec, position->covered);
    CODE(codec, position->carry);
}

static void code_anchor(struct codec *codec, struct anchor *anchor)
{
    CODE(codec, anchor->end);
    CODE(codec, anchor->len);
    CODE(codec, anchor->hash);
    codec->in.failed |= anchor->len > MIN(anchor->end, ANCHOR_LEN);
}

static void code_anchors(struct codec *codec, struct anchors *anchors)
{
    code_anchor(codec, &anchors->head.anchor);
    CODE(codec, anchors->head.complete);
    CODE(codec, anchors->count);
    codec->in.failed |= anchors->count > ANCHORS_MAX;
    for (unsigned i = 0; i < anchors->count && !codec->in.failed; i++)
        code_anchor(codec, &anchors->places[i]);
}

static void code_cuts(struct codec *codec, struct stream *stream)
{
    uint64_t count = code_number(codec, stream->loose->cuts.count);
    for (size_t i = 0; i < count && !codec->in.failed; i++) {
        struct loose_ends *loose = stream_loose_ends(stream);
        if (!codec->out)
            VEC_PUSH(&loose->cuts, (struct stored_cut){0});
        CODE(codec, loose->cuts.items[i].offset);
        CODE(codec, loose->cuts.items[i].flush);
        CODE(codec, loose->cuts.items[i].mattered);
    }
}

static void code_stream(struct codec *codec, struct stream *stream, char **source)
{
    code_text(codec, source);
    code_id(codec, stream->id);
    CODE(codec, stream->named);
    CODE(codec, stream->irreplaceable);
    CODE(codec, stream->compressed);
    code_path(codec, &stream->home);
    /* Left empty where it is the same. */
    const char *no_path = NULL;
    code_path(codec, codec->out && stream->path == stream->home ? &no_path : &stream->path);
    if (!stream->path)
        shared_path_share(&stream->path, stream->home);
    code_path(codec, &stream->last_path);
    code_identity(codec, &stream->identity);
    CODE(codec, stream->begun_ns);
    CODE(codec, stream->born_ns);
    code_identity(codec, &stream->folder);
    code_position(codec, &stream->first);
    code_position(codec, &stream->checkpoint);
    code_anchors(codec, &stream->anchors);
    code_cuts(codec, stream);
    CODE(codec, stream->length);
    CODE(codec, stream->file_size);
    CODE(codec, stream->modified_ns);
    CODE(codec, stream->fate);
    /* Blocks that are in memory alone would be lost by a restart, which must then say so. */
    bool settled = code_number(codec, stream->settled && list_is_empty(&stream->parcels));
    if (!codec->out)
        stream->settled = settled;
}

static void code_feed(struct codec *codec, char **name, int64_t *since_ns)
{
    code_text(codec, name);
    CODE(codec, *since_ns);
}

static void code_used_id(struct codec *codec, struct used_id *used)
{
    code_id(codec, used->id);
    code_identity(codec, &used->identity);
}

void row_write(const struct row *row, struct buf *out)
{
    struct codec codec = {.out = out};
    code_number(&codec, row->kind);
    if (row->kind == ROW_FEED)
        code_feed(&codec, &((struct feed *)row)->name, &((struct feed *)row)->since_ns);
    else if (row->kind == ROW_STREAM)
        code_stream(&codec, (struct stream *)row, &((struct stream *)row)->feed->name);
    else
        code_used_id(&codec, (struct used_id *)row);
}

static bool read_feed(struct tracker *tracker, int64_t id, struct codec *codec)
{
    AUTO_FREE char *name = NULL;
    int64_t since_ns = 0;
    code_feed(codec, &name, &since_ns);
    if (!name)
        return false;
    struct feed *feed = feed_named(tracker, name);
    feed->row.id = id;
    feed->since_ns = since_ns;
    return true;
}

static bool read_stream(struct tracker *tracker, int64_t id, struct codec *codec)
{
    struct stream *stream = stream_new();
    AUTO_FREE char *source = NULL;
    stream->row.id = id;
    code_stream(codec, stream, &source);
    if (codec->in.failed || !source || !stream->home) {
        stream_free(tracker, stream);
        return false;
    }
    stream->feed = feed_named(tracker, source);
    stream_restore(tracker, stream);
    return true;
}

static bool read_used_id(struct tracker *tracker, int64_t id, struct codec *codec)
{
    struct used_id *used = xcalloc(1, sizeof *used);
    used->row = (struct row){.id = id, .kind = ROW_USED_ID};
    code_used_id(codec, used);
    free(map_remove(&tracker->used_ids, MAP_KEY(used->id)));
    map_put(&tracker->used_ids, MAP_KEY(used->id), used);
    return true;
}

bool row_read(struct tracker *tracker, int64_t id, struct span bytes)
{
    struct codec codec = {.in = {.rest = bytes}};
    uint64_t kind = code_number(&codec, 0);
    bool known = kind == ROW_FEED     ? read_feed(tracker, id, &codec)
                 : kind == ROW_STREAM ? read_stream(tracker, id, &codec)
                                      : kind == ROW_USED_ID && read_used_id(tracker, id, &codec);
    return known && !codec.in.failed;
}

#include "agent/track/parcels.h"

#include "agent/track/state.h"
#include "agent/track/stream.h"

#define TOPIC_ROOM (1280 * KIB)
/* What librdkafka and the producer keep for each block, roughly. */
#define PARCEL_OVERHEAD 1024
/* Full blocks differ by a few bytes. In equal allocations, each fits where another has been. */
#define LARGE_PARCEL_STEP (BLOCK_TEXT_TARGET / 8 + KIB)

COUNTER(events_shipped, "logonce_agent_events_total", "Events acknowledged by Kafka.");
COUNTER(bytes_shipped, "logonce_agent_bytes_total", "Bytes of event text acknowledged by Kafka.");

/* A block with all that it points to, since its file and its config may go before it does. */
struct parcel {
    struct block block;
    struct stream *stream;
    struct route *route;
    struct cut_position after;
    size_t events;
    int64_t cost;
    bool acknowledged;
    struct link in_stream;
    struct link unsent;
    struct field fields[];
};

bool parcels_have_room(const struct tracker *tracker, const struct route *route)
{
    return tracker->mode != TRACK_SURVEY && route->bytes_in_flight < TOPIC_ROOM;
}

static size_t gather_fields(const struct stream *stream, struct field *fields)
{
    const struct source *source = stream->feed->source;
    size_t count = source->cut.container ? container_path_fields(stream->path, fields) : 0;
    VEC_FOREACH (pair, &source->fields)
        fields[count++] = (struct field){span_of(pair->name), span_of(pair->value)};
    return count;
}

/* With `to`, copies the bytes there and points the span at the copy. Returns their length. */
static size_t relocate(struct span *span, char **to)
{
    if (to && span->len) {
        memcpy(*to, span->data, span->len);
        span->data = *to;
        *to += span->len;
    }
    return span->len;
}

static size_t relocate_block(struct block *block, struct field *fields, char **to)
{
    struct span *spans[] = {&block->host,   &block->path,  &block->source,
                            &block->parser, &block->table, &block->text};
    size_t size = 0;
    for (size_t i = 0; i < block->field_count; i++) {
        size += relocate(&fields[i].name, to);
        size += relocate(&fields[i].value, to);
    }
    for (size_t i = 0; i < LENGTH_OF(spans); i++)
        size += relocate(spans[i], to);
    return size;
}

static struct parcel *pack(const struct tracker *tracker, struct stream *stream, const struct cut_result *cut)
{
    struct field fields[BLOCK_FIELDS_MAX] = {0};
    struct block block = {
        .start = stream->read.covered,
        .end = cut->next.covered,
        .read_time_ns = clock_wall_ns(),
        .host = span_of(tracker->config->host_name),
        .path = span_of(stream->path),
        .source = span_of(stream->feed->name),
        .parser = span_of(stream->feed->source->parser),
        .field_count = gather_fields(stream, fields),
        .resent = tracker->mode == TRACK_RESEND,
        .text = cut->text,
        .table = cut->table,
    };
    uuid_copy(block.stream_id, stream->id);
    size_t fields_size = block.field_count * sizeof *fields;
    size_t size = sizeof(struct parcel) + fields_size + relocate_block(&block, fields, NULL);
    struct parcel *parcel = xmalloc(size > BLOCK_TEXT_TARGET / 2 ? roundup(size, LARGE_PARCEL_STEP) : size);
    *parcel = (struct parcel){.block = block,
                              .stream = stream,
                              .route = stream->feed->route,
                              .events = cut->events,
                              .cost = (int64_t)size + PARCEL_OVERHEAD};
    parcel->block.fields = memcpy(parcel->fields, fields, fields_size);
    relocate_block(&parcel->block, parcel->fields, &(char *){(char *)parcel->fields + fields_size});
    return parcel;
}

static void move_checkpoint(struct tracker *tracker, struct stream *stream, struct cut_position position)
{
    stream->checkpoint = position;
    stream_prune_cuts(stream);
    state_touch(tracker, &stream->row);
}

void parcels_add(struct tracker *tracker, struct stream *stream, const struct cut_result *cut,
                 struct cut_position next)
{
    if (cut && cut->events) {
        if (!stream->named)
            stream_name(tracker, stream);
        /* With its id go the anchors of its first block, which tell it from a generation that starts alike.
         */
        if (!stream->read.covered)
            state_require(tracker, stream);
        struct parcel *parcel = pack(tracker, stream, cut);
        parcel->route->bytes_in_flight += parcel->cost;
        tracker->parcel_count++;
        tracker->bytes_queued += parcel->cost;
        list_append(&stream->parcels, &parcel->in_stream);
        list_append(&tracker->unsent, &parcel->unsent);
    }
    stream->read = next;
    if (list_is_empty(&stream->parcels))
        move_checkpoint(tracker, stream, next);
    else
        ((struct parcel *)link_owner(stream->parcels.ends.previous, offsetof(struct parcel, in_stream)))
            ->after = next;
}

void parcels_send(struct tracker *tracker)
{
    LIST_FOREACH (parcel, &tracker->unsent, struct parcel, unsent) {
        if (parcel->stream->must_store)
            continue;
        link_remove(&parcel->unsent);
        tracker->outlet.send(tracker->outlet.context, parcel->route->topic, &parcel->block, parcel);
    }
}

static void parcel_free(struct tracker *tracker, struct parcel *parcel)
{
    parcel->route->bytes_in_flight -= parcel->cost;
    tracker->parcel_count--;
    link_remove(&parcel->in_stream);
    link_remove(&parcel->unsent);
    free(parcel);
}

void tracker_acknowledge(void *context, void *ticket)
{
    struct tracker *tracker = context;
    struct parcel *acknowledged = ticket;
    struct stream *stream = acknowledged->stream;
    acknowledged->acknowledged = true;
    tracker->tally.events += (int64_t)acknowledged->events;
    tracker->tally.bytes += (int64_t)acknowledged->block.text.len;
    metric_add(&events_shipped, (int64_t)acknowledged->events);
    metric_add(&bytes_shipped, (int64_t)acknowledged->block.text.len);
    LIST_FOREACH (parcel, &stream->parcels, struct parcel, in_stream) {
        if (!parcel->acknowledged)
            break;
        move_checkpoint(tracker, stream, parcel->after);
        parcel_free(tracker, parcel);
    }
}

void parcels_free_all(struct tracker *tracker)
{
    STREAMS_FOREACH (stream, tracker)
        LIST_FOREACH (parcel, &stream->parcels, struct parcel, in_stream)
            parcel_free(tracker, parcel);
}

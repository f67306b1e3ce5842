#include "sink/batch.h"

#include "common/clock.h"
#include "sink/dead_letter.h"
#include "sink/index_name.h"
#include "sink/message.h"

#define DOCUMENTS_MAX 50000
#define REASONS_MAX 1000

/* The last target looked up, since neighbouring records mostly share one. */
struct filling {
    struct batch *batch;
    const struct batch_source *source;
    struct target *target;
    struct span target_source;
    struct span target_topic;
};

static bool is_same(struct span a, struct span b)
{
    return (a.data == b.data && a.len == b.len) || span_equal(a, b);
}

static struct target *find_target(struct filling *filling, const struct topic_config *topic,
                                  struct span source, struct span topic_name)
{
    if (filling->target && is_same(source, filling->target_source) &&
        is_same(topic_name, filling->target_topic))
        return filling->target;
    struct batch *batch = filling->batch;
    batch->scratch.len = 0;
    index_name(topic->index, source, topic_name, &batch->scratch);
    filling->target = targets_get(filling->source->targets, buf_span(&batch->scratch));
    filling->target_source = source;
    filling->target_topic = topic_name;
    VEC_FOREACH (known, &batch->targets)
        if (*known == filling->target)
            return filling->target;
    VEC_PUSH(&batch->targets, filling->target);
    return filling->target;
}

static enum claim_fit claim_block(struct filling *filling, struct piece *piece)
{
    const struct block *block = &piece->block;
    /* With the index in the hash, a block that is done in one index is not skipped for another. */
    uint64_t context[] = {htole64(block->start), htole64(block->end), htole64(piece->target->name_hash)};
    uint64_t seed = hash_bytes(MAP_KEY(context), hash_bytes(block->table, event_id_seed(block)));
    struct claim claim = {.start = block->start,
                          .end = block->end,
                          .hash = hash_bytes(block->text, seed),
                          .distrusted = block->resent || filling->source->replaying};
    struct file_label label = {block->host, block->path, span_of(piece->target->name), piece->origin.topic};
    char name[RECORD_KEY_LEN + 1];
    uuid_unparse_lower(block->stream_id, name);
    return claims_add(&filling->batch->claims, CLAIM_FILE, span_of(name), &label, claim);
}

/* Empty where the topic names no place for it, or the record has none there. */
static struct span given_id(const struct event_id_config *config, const rd_kafka_message_t *message,
                            struct buf *scratch)
{
    scratch->len = 0;
    if (config->fields.count && document_foreign_id(message_value(message), &config->fields, scratch))
        return buf_span(scratch);
    return config->header ? message_header(message, config->header)
           : config->key  ? message_key(message)
                          : SPAN("");
}

static enum claim_fit claim_foreign(struct filling *filling, struct piece *piece,
                                    const struct event_id_config *ids)
{
    const struct origin *origin = &piece->origin;
    const rd_kafka_message_t *message = piece->delivery->message;
    struct claim claim = {.end = 1, .distrusted = filling->source->replaying};
    struct file_label label = {.index = span_of(piece->target->name), .topic = origin->topic};
    struct span id = given_id(ids, message, &filling->batch->scratch);
    char name[EVENT_ID_LEN];
    if (id.len) {
        foreign_id_from_given(origin->topic, id, piece->target->name_hash, piece->foreign_id, name);
    } else {
        foreign_id_from_place(origin, message_key(message), message_value(message), piece->foreign_id, name);
        claim.start = (uint64_t)origin->offset;
        claim.end = claim.start + 1;
        claim.hash = hash_bytes(MAP_KEY(piece->foreign_id), piece->target->name_hash);
    }
    return claims_add(&filling->batch->claims, id.len ? CLAIM_ID : CLAIM_PARTITION, MAP_KEY(name), &label,
                      claim);
}

static enum claim_fit add_block(struct filling *filling, struct piece *piece,
                                const struct topic_config *topic)
{
    struct batch *batch = filling->batch;
    piece->target = find_target(filling, topic, piece->block.source, piece->origin.topic);
    enum claim_fit fit = claim_block(filling, piece);
    if (fit != CLAIM_ADDED)
        return fit;
    piece->first_field = batch->fields.count;
    for (size_t i = 0; i < piece->block.field_count; i++)
        VEC_PUSH(&batch->fields, piece->block.fields[i]);
    piece->document_count = 0;
    struct event_reader reader = block_events(&piece->block);
    for (struct event event; event_next(&reader, &event);)
        piece->document_count++;
    return CLAIM_ADDED;
}

FLATTEN static enum claim_fit add_foreign(struct filling *filling, struct piece *piece,
                                          const struct topic_config *topic)
{
    const struct origin *origin = &piece->origin;
    bool has_time = origin->timestamp > 0 && origin->timestamp < INT64_MAX / NS_PER_MS;
    piece->foreign =
        (struct foreign_record){.value = message_value(piece->delivery->message),
                                .topic = origin->topic,
                                .partition = origin->partition,
                                .offset = origin->offset,
                                .time_ns = has_time ? origin->timestamp * NS_PER_MS : clock_wall_ns(),
                                .parser = span_of(topic->parser)};
    piece->target = find_target(filling, topic, origin->topic, origin->topic);
    piece->document_count = 1;
    return claim_foreign(filling, piece, &topic->id);
}

static void keep_piece(struct batch *batch, struct piece *piece)
{
    piece->first_document = (uint32_t)batch->documents.count;
    piece->claim = (uint32_t)batch->claims.all.count - 1;
    batch->pieces.count++;
    batch->documents.count += piece->document_count;
    if (batch->documents.count > batch->documents.room) {
        batch->documents.room = 2 * batch->documents.count;
        batch->documents.items =
            xrealloc(batch->documents.items, batch->documents.room * sizeof(struct document));
    }
    if (piece->document_count)
        memset(batch->documents.items + piece->first_document, 0,
               piece->document_count * sizeof(struct document));
}

static void keep_corrupt(struct batch *batch, struct piece *piece)
{
    piece->target = NULL;
    piece->document_count = 1;
    keep_piece(batch, piece);
    struct document *document = &batch->documents.items[piece->first_document];
    document->plain = true;
    batch_refuse(batch, document, SPAN("corrupt_record: its key, headers and value do not make a block"));
}

static bool has_room(const struct filling *filling, const struct delivery *next, size_t more_weight,
                     size_t more_documents)
{
    const struct batch *batch = filling->batch;
    return next && next->generation == filling->source->generation &&
           batch->deliveries.weight + more_weight <
               (size_t)filling->source->config->elasticsearch.bulk_size &&
           batch->documents.count + more_documents < DOCUMENTS_MAX;
}

/* Puts a block together again from the JSON records that follow its first, so that they share one claim. */
static void gather_json(struct filling *filling, struct piece *piece, struct json_storage *storage)
{
    size_t weight = piece->delivery->weight;
    const rd_kafka_message_t *first = piece->delivery->message;
    for (const struct delivery *next = piece->delivery->next_in_lane;
         has_room(filling, next, weight, piece->record_count); next = next->next_in_lane) {
        const rd_kafka_message_t *message = next->message;
        if (message->partition != first->partition ||
            message->offset != first->offset + piece->record_count ||
            !record_json_extend(message_key(message), message_value(message), &piece->block, storage,
                                &filling->batch->scratch))
            return;
        weight += next->weight;
        piece->record_count++;
    }
}

static enum record_kind decode(struct filling *filling, struct piece *piece,
                               struct field fields[BLOCK_FIELDS_MAX])
{
    struct json_storage storage = {0};
    enum record_kind kind = message_decode(piece->delivery->message, &piece->block, fields, &storage);
    if (kind == RECORD_BLOCK && storage.head.len)
        gather_json(filling, piece, &storage);
    if (storage.strings.data)
        VEC_PUSH(&filling->batch->storage, storage);
    return kind;
}

/* Returns how many records it took. */
static uint32_t add_piece(struct filling *filling, const struct delivery *delivery, bool *is_newer)
{
    const rd_kafka_message_t *message = delivery->message;
    const struct topic_config *topic = delivery->topic;
    struct field fields[BLOCK_FIELDS_MAX];
    struct piece *piece = VEC_NEXT(&filling->batch->pieces);
    piece->delivery = delivery;
    piece->record_count = 1;
    piece->origin = (struct origin){span_of(topic->name), message->partition, message->offset,
                                    rd_kafka_message_timestamp(message, NULL)};
    if (filling->source->dead_letters && dead_letter_origin(message, &piece->origin)) {
        const struct topic_config *first = config_find_topic(filling->source->config, piece->origin.topic);
        topic = first ? first : topic;
    }
    piece->kind = delivery->looks_ours ? decode(filling, piece, fields) : RECORD_FOREIGN;
    *is_newer = piece->kind == RECORD_NEWER;
    if (*is_newer)
        return 0;
    if (piece->kind == RECORD_CORRUPT) {
        keep_corrupt(filling->batch, piece);
        return 1;
    }
    if (piece->kind == RECORD_FOREIGN && !message->len) {
        filling->batch->empty_count++;
        return 1;
    }
    enum claim_fit fit =
        piece->kind == RECORD_BLOCK ? add_block(filling, piece, topic) : add_foreign(filling, piece, topic);
    if (fit == CLAIM_ADDED)
        keep_piece(filling->batch, piece);
    filling->batch->twin_count += fit == CLAIM_TWIN ? piece->record_count : 0;
    return fit == CLAIM_LATER ? 0 : piece->record_count;
}

bool batch_fill(struct batch *batch, struct delivery_queue *queue, const struct batch_source *source)
{
    struct filling filling = {.batch = batch, .source = source};
    bool is_newer = false;
    for (uint32_t taken;
         has_room(&filling, queue->first, 0, 0) && (taken = add_piece(&filling, queue->first, &is_newer));)
        while (taken--)
            queue_push(&batch->deliveries, queue_pop(queue));
    /* Only now have the fields stopped moving. */
    VEC_FOREACH (piece, &batch->pieces)
        if (piece->kind == RECORD_BLOCK)
            piece->block.fields = piece->block.field_count ? batch->fields.items + piece->first_field : NULL;
    return !is_newer;
}

void batch_end(struct batch *batch, enum delivery_state state)
{
    queue_hand_back(&batch->deliveries, state);
    VEC_FOREACH (reason, &batch->reasons)
        free(*reason);
    VEC_FOREACH (storage, &batch->storage)
        json_storage_free(storage);
    batch->storage.count = 0;
    batch->pieces.count = batch->documents.count = batch->fields.count = 0;
    batch->targets.count = batch->reasons.count = batch->empty_count = batch->twin_count = 0;
    claims_clear(&batch->claims);
}

void batch_free(struct batch *batch)
{
    batch_end(batch, DELIVERY_DROPPED);
    VEC_FREE(&batch->pieces);
    VEC_FREE(&batch->documents);
    VEC_FREE(&batch->fields);
    VEC_FREE(&batch->targets);
    VEC_FREE(&batch->reasons);
    VEC_FREE(&batch->storage);
    claims_free(&batch->claims);
    buf_free(&batch->scratch);
}

size_t batch_count(const struct batch *batch, enum document_stage stage)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->documents.count; i++)
        count += batch->documents.items[i].stage == stage;
    return count;
}

size_t batch_move(struct batch *batch, enum document_stage from, enum document_stage to)
{
    size_t count = 0;
    VEC_FOREACH (document, &batch->documents) {
        count += document->stage == from;
        document->stage = document->stage == from ? to : document->stage;
    }
    return count;
}

/* Reasons quote values, so each may differ. Past the limit only the error's type is kept. */
static uint16_t keep_reason(struct batch *batch, struct span reason)
{
    const char *colon = memchr(reason.data, ':', reason.len);
    if (batch->reasons.count >= REASONS_MAX && colon)
        reason = span_between(reason.data, colon);
    for (size_t i = batch->reasons.count; i-- > 0 && batch->reasons.count - i <= 16;)
        if (span_equal(reason, span_of(batch->reasons.items[i])))
            return (uint16_t)i;
    if (batch->reasons.count < 2 * REASONS_MAX)
        VEC_PUSH(&batch->reasons, xstrndup(reason.data, reason.len));
    return (uint16_t)(batch->reasons.count - 1);
}

void batch_refuse(struct batch *batch, struct document *document, struct span reason)
{
    document->stage = document->plain ? STAGE_DEAD : document->stage;
    document->plain = true;
    document->reason = keep_reason(batch, reason);
}

struct span batch_reason(const struct batch *batch, const struct document *document)
{
    return span_of(batch->reasons.items[document->reason]);
}

bool walk_to_next_piece(struct walk *walk)
{
    const struct batch *batch = walk->batch;
    for (size_t i = walk->piece ? (size_t)(walk->piece - batch->pieces.items) + 1 : 0;
         i < batch->pieces.count; i++) {
        const struct piece *piece = &batch->pieces.items[i];
        if (!piece->document_count || (walk->only && piece->target != walk->only))
            continue;
        walk->piece = piece;
        walk->next = piece->first_document;
        walk->end = walk->next + piece->document_count;
        if (piece->kind == RECORD_BLOCK) {
            walk->events = block_events(&piece->block);
            walk->id_seed = event_id_seed(&piece->block);
        }
        return true;
    }
    return false;
}

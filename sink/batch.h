/* A batch: records of one topic that a lane takes through together, and the state of each of their documents.
 * It holds each document id once. No I/O. */
#pragma once

#include "common/record_json.h"
#include "dedup/claims.h"
#include "sink/delivery.h"
#include "sink/document.h"
#include "sink/foreign_id.h"
#include "sink/target.h"

enum document_stage { STAGE_UNSENT, STAGE_DOUBTED, STAGE_DEAD, STAGE_DONE };

/* Kept small: a batch of short lines has very many. Text and id are worked out again when needed. */
struct document {
    uint8_t stage;
    bool plain : 1;     /* it was refused, and goes as plain text */
    bool stood_out : 1; /* it was refused while its neighbours were stored */
    uint16_t reason;    /* of the last refusal, for batch_reason() */
};

/* A record that makes documents, or the JSON records of one block.
 * A corrupt one makes one, which is dead from the start. */
struct piece {
    const struct delivery *delivery;
    enum record_kind kind;
    struct origin origin;
    struct target *target;
    uint32_t record_count;
    uint32_t first_document;
    uint32_t document_count;
    uint32_t claim;
    union {
        struct {
            struct block block;
            size_t first_field;
        };
        struct {
            struct foreign_record foreign;
            char foreign_id[EVENT_ID_LEN];
        };
    };
};

/* Zeroed is empty. */
struct batch {
    struct delivery_queue deliveries;
    VEC(struct piece) pieces;
    VEC(struct document) documents;
    VEC(struct field) fields;
    VEC(struct target *) targets;
    VEC(char *) reasons;
    VEC(struct json_storage) storage; /* of the blocks read from JSON records */
    struct claims claims;
    size_t empty_count;
    size_t twin_count;
    struct buf scratch;
};

struct batch_source {
    const struct sink_config *config;
    struct targets *targets;
    unsigned generation; /* records of any other are dropped */
    bool replaying;
    bool dead_letters;
};

/* Moves records from the front of `queue` into an empty batch. Returns false if it stopped at one in a newer
 * format, which stays in the queue. */
bool batch_fill(struct batch *batch, struct delivery_queue *queue, const struct batch_source *source);
/* Hands the records back and empties the batch. */
void batch_end(struct batch *batch, enum delivery_state state);
void batch_free(struct batch *batch);

size_t batch_count(const struct batch *batch, enum document_stage stage);
/* Moves every document at one stage to another, and returns how many there were. */
size_t batch_move(struct batch *batch, enum document_stage from, enum document_stage to);

/* The document goes again as plain text or, if it already has, to the dead letters. */
void batch_refuse(struct batch *batch, struct document *document, struct span reason);
struct span batch_reason(const struct batch *batch, const struct document *document);

/* Visits the documents that are at one stage:
 *
 *     for (struct walk walk = {.batch = batch, .stage = STAGE_UNSENT}; walk_next(&walk);)
 */
struct walk {
    struct batch *batch;
    enum document_stage stage;
    const struct target *only; /* NULL for all */

    const struct piece *piece;
    struct document *document;
    struct event event; /* where the piece is a block */

    /* Private. */
    struct event_reader events;
    uint64_t id_seed;
    uint32_t next;
    uint32_t end;
};

bool walk_to_next_piece(struct walk *walk);

static inline bool walk_next(struct walk *walk)
{
    while (walk->next < walk->end || walk_to_next_piece(walk)) {
        walk->document = &walk->batch->documents.items[walk->next++];
        if (walk->piece->kind == RECORD_BLOCK)
            event_next(&walk->events, &walk->event);
        if (walk->document->stage == walk->stage)
            return true;
    }
    return false;
}

static inline void walk_id(const struct walk *walk, char id[EVENT_ID_LEN])
{
    if (walk->piece->kind == RECORD_BLOCK)
        event_id(walk->piece->block.stream_id, walk->id_seed, &walk->event, id);
    else
        memcpy(id, walk->piece->foreign_id, EVENT_ID_LEN);
}

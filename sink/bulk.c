/* Sends a batch's unsent documents in bulk requests, and acts on the answer for each. */
#include "common/clock.h"
#include "sink/courier.h"
#include "sink/stats.h"

#define DOCUMENTS_PER_BULK 10000
/* About what a document and its action add to the event's text. */
#define DOCUMENT_OVERHEAD 512
/* Nobody caps bodies below these, so a smaller request that fails has failed for another reason. */
#define CAP_BY_413_MIN (4 * KIB)
#define CAP_BY_HANG_UP_MIN (64 * KIB)
#define HANG_UPS_BEFORE_REFUSAL 3
#define LOWERED_LIMIT_LASTS (5 * MINUTES)
#define FAILURES_BEFORE_BLAME 8

bool bulk_endpoint_answers(struct courier *courier)
{
    struct search_reply reply = search_request(courier->search, "POST", "/_bulk", SPAN(""));
    return !reply.fault && reply.status < 500 && reply.status != 429 && reply.status != 401;
}

static void add_action(struct buf *body, const struct walk *walk, const struct target *default_target)
{
    const struct span opening = SPAN("{\"create\":{\"_id\":\"");
    char *out = buf_reserve(body, opening.len + EVENT_ID_LEN);
    memcpy(out, opening.data, opening.len);
    walk_id(walk, out + opening.len);
    body->len += opening.len + EVENT_ID_LEN;
    if (walk->piece->target != default_target) {
        buf_add(body, SPAN("\",\"_index\":\""));
        buf_add(body, span_of(walk->piece->target->name));
    }
    buf_add(body, SPAN("\"}}\n"));
}

static void add_document(struct courier *courier, const struct walk *walk)
{
    const struct piece *piece = walk->piece;
    struct buf *body = &courier->body;
    VEC_PUSH(&courier->sent, (struct sent_document){walk->document, piece->target});
    add_action(body, walk, courier->sent.items[0].target);
    if (!walk->document->plain && piece->kind == RECORD_BLOCK)
        document_add(courier->builder, &walk->event, body);
    else if (!walk->document->plain)
        document_add_foreign(courier->builder, &piece->foreign, body);
    else if (piece->kind == RECORD_BLOCK)
        document_add_refused(courier->builder, &walk->event, batch_reason(walk->batch, walk->document), body);
    else
        document_add_foreign_refused(courier->builder, &piece->foreign,
                                     batch_reason(walk->batch, walk->document), body);
    buf_add_char(body, '\n');
}

static void doubt_sent(struct courier *courier, struct errand *errand)
{
    VEC_FOREACH (sent, &courier->sent)
        sent->document->stage = STAGE_DOUBTED;
    errand_doubt_from_now(errand);
}

static void refuse(struct errand *errand, const struct sent_document *sent, struct span reason)
{
    batch_refuse(&errand->batch, sent->document, reason);
    /* The rest of the reason may quote the document. */
    const char *colon = memchr(reason.data, ':', reason.len);
    if (notice_is_due(&sent->target->next_refusal_notice_at))
        log_warn("%s refuses some documents (%.*s); they go again as plain text, with the reason",
                 sent->target->name, colon ? (int)(colon - reason.data) : (int)reason.len, reason.data);
}

static void count_stored(struct courier *courier, struct errand *errand, const struct bulk_item *items)
{
    int64_t counts[2] = {0};
    for (size_t i = 0; i < courier->sent.count; i++) {
        struct document *document = courier->sent.items[i].document;
        if (items && items[i].outcome != ITEM_STORED)
            continue;
        document->stage = STAGE_DONE;
        counts[document->plain]++;
    }
    stat_add(STAT_INDEXED, counts[false]);
    stat_add(STAT_PLAIN_TEXT, counts[true]);
    if (counts[false] || counts[true])
        errand->marks.failures = errand->marks.hang_ups = 0;
}

/* An unclear refusal is about the content if the same index took a neighbour. Without that evidence only the
 * first document is tried as plain text, after a while. It goes no further unless there is a pipeline, whose
 * failures OpenSearch does not mark. */
static bool blames_content(const struct courier *courier, struct errand *errand,
                           const struct bulk_item *items, size_t at, const struct target *taker)
{
    struct document *document = courier->sent.items[at].document;
    if (items[at].outcome != ITEM_UNCLEAR)
        return items[at].outcome == ITEM_REFUSED;
    document->stood_out |= courier->sent.items[at].target == taker;
    if (document->stood_out)
        return true;
    if (at > 0 || errand->marks.failures < FAILURES_BEFORE_BLAME ||
        (document->plain && !courier->shared->config->elasticsearch.pipeline))
        return false;
    if (document->plain)
        errand->marks.failures = 1;
    return true;
}

/* Leaves a cause in the errand if any document must wait. */
static void settle_items(struct courier *courier, struct errand *errand, const struct bulk_item *items)
{
    count_stored(courier, errand, items);
    const struct target *taker = NULL;
    for (size_t i = 0; i < courier->sent.count && !taker; i++)
        taker = items[i].outcome == ITEM_STORED ? courier->sent.items[i].target : NULL;
    AUTO_BUF reason = {0};
    for (size_t i = 0; i < courier->sent.count; i++) {
        const struct sent_document *sent = &courier->sent.items[i];
        if (items[i].outcome == ITEM_STORED)
            continue;
        if (items[i].outcome == ITEM_PRESENT) {
            sent->document->stage = STAGE_DONE;
            stat_add(STAT_PRESENT, 1);
        } else if (blames_content(courier, errand, items, i, taker)) {
            reason.len = 0;
            search_add_error(items[i].error, &reason);
            refuse(errand, sent, buf_span(&reason));
        } else {
            if (items[i].outcome == ITEM_UNKNOWN) {
                sent->document->stage = STAGE_DOUBTED;
                errand_doubt_from_now(errand);
            }
            if (!errand->cause.len) {
                buf_printf(&errand->cause, "cannot index into %s: %d ", sent->target->name, items[i].status);
                search_add_error(items[i].error, &errand->cause);
            }
        }
    }
}

static void explain_request(struct courier *courier, struct errand *errand, const struct search_reply *reply)
{
    errand->cause.len = 0;
    buf_printf(&errand->cause, "cannot index into %s: ", courier->sent.items[0].target->name);
    search_explain(reply, &errand->cause);
}

/* Halves the requests or, if this one had a single document, refuses that. */
static void take_as_too_large(struct courier *courier, struct errand *errand)
{
    if (courier->sent.count == 1) {
        refuse(errand, &courier->sent.items[0], SPAN("too_large: the server takes no request of this size"));
        errand->marks.hang_ups = 0;
        return;
    }
    courier->bulk_limit = MIN(courier->bulk_limit, courier->body.len) / 2;
    courier->bulk_limit_lowered_at = clock_now();
}

/* Some proxies enforce their cap by hanging up. That is believed where a small request gets through. */
static void consider_hang_up(struct courier *courier, struct errand *errand)
{
    if (courier->body.len < CAP_BY_HANG_UP_MIN || !bulk_endpoint_answers(courier))
        errand->marks.hang_ups = 0;
    else if (courier->sent.count > 1 || ++errand->marks.hang_ups >= HANG_UPS_BEFORE_REFUSAL)
        take_as_too_large(courier, errand);
}

static enum step settle(struct courier *courier, struct errand *errand, const struct search_reply *reply)
{
    if (search_succeeded(reply)) {
        if (bulk_all_created(reply->body, courier->sent.count)) {
            count_stored(courier, errand, NULL);
            return STEP_DONE;
        }
        AUTO_FREE struct bulk_item *items = xmalloc(courier->sent.count * sizeof *items);
        if (bulk_read_items(reply->body, items, courier->sent.count)) {
            settle_items(courier, errand, items);
            return STEP_DONE;
        }
    }
    if (reply->status == 413 && courier->body.len >= CAP_BY_413_MIN) {
        take_as_too_large(courier, errand);
        return STEP_AGAIN;
    }
    explain_request(courier, errand, reply);
    if (search_succeeded(reply))
        buf_add(&errand->cause, SPAN(", but not with a result for each document"));
    bool is_refusal = reply->status >= 300 && reply->status < 500 && reply->status != 408;
    if (reply->fault != SEARCH_NOT_SENT && !is_refusal)
        doubt_sent(courier, errand);
    if (reply->fault == SEARCH_HUNG_UP)
        consider_hang_up(courier, errand);
    return STEP_FAILED;
}

static enum step send_bulk(struct courier *courier, struct errand *errand)
{
    if (errand_is_revoked(courier->shared, errand))
        return STEP_REVOKED;
    /* Another sink may have been given these records meanwhile, if this one was frozen or cut off. */
    if (clock_now() - errand->marks.judged_at > courier->shared->verdict_life) {
        batch_move(&errand->batch, STAGE_UNSENT, STAGE_DOUBTED);
        errand_doubt_from_now(errand);
        return STEP_AGAIN;
    }
    const char *pipeline = courier->shared->config->elasticsearch.pipeline;
    courier->path.len = 0;
    /* The short wait for a missing shard leaves the lane time for other topics. */
    buf_printf(&courier->path, "/%s/_bulk?timeout=10s&filter_path=error," BULK_FILTER_PATH "%s",
               courier->sent.items[0].target->name, pipeline ? "&pipeline=" : "");
    if (pipeline)
        search_add_escaped(&courier->path, pipeline);
    struct search_reply reply =
        search_request(courier->search, "POST", buf_text(&courier->path), buf_span(&courier->body));
    enum step step = settle(courier, errand, &reply);
    courier->body.len = courier->sent.count = 0;
    return step;
}

static bool is_full(const struct courier *courier, const struct walk *walk)
{
    size_t text_len =
        walk->piece->kind == RECORD_BLOCK ? walk->event.text.len : walk->piece->foreign.value.len;
    return courier->sent.count == DOCUMENTS_PER_BULK ||
           (courier->sent.count && courier->body.len + text_len + DOCUMENT_OVERHEAD > courier->bulk_limit);
}

enum step create_unsent(struct courier *courier, struct errand *errand)
{
    if (clock_now() - courier->bulk_limit_lowered_at > LOWERED_LIMIT_LASTS)
        courier->bulk_limit = (size_t)courier->shared->config->elasticsearch.bulk_size;
    courier->body.len = courier->sent.count = 0;
    const struct piece *started = NULL;
    enum step step = STEP_DONE;
    for (struct walk walk = {.batch = &errand->batch, .stage = STAGE_UNSENT}; walk_next(&walk);) {
        if (is_full(courier, &walk) && (step = send_bulk(courier, errand)) != STEP_DONE)
            return step;
        if (walk.piece != started && walk.piece->kind == RECORD_BLOCK)
            builder_start_block(courier->builder, &walk.piece->block);
        started = walk.piece;
        add_document(courier, &walk);
    }
    step = send_bulk(courier, errand);
    /* A cause was left by any item that must wait. */
    return step != STEP_DONE ? step : errand->cause.len ? STEP_FAILED : STEP_AGAIN;
}

#include "sink/courier.h"

#include "common/clock.h"
#include "sink/stats.h"

#define REPLAYED_KEYS_MAX 20000

void courier_open(struct courier *courier, struct shared *shared, size_t lane_number)
{
    const struct sink_config *config = shared->config;
    *courier = (struct courier){.shared = shared,
                                .search = search_new(&config->elasticsearch, lane_number, &shared->abandon),
                                .builder = builder_new(&config->parsers),
                                .dead_letters = {.config = &config->kafka},
                                .bulk_limit = (size_t)config->elasticsearch.bulk_size,
                                .replayed_since = shared->replay_began_at};
    ledger_open(&courier->ledger, &config->redis, config->kafka.group);
}

void courier_close(struct courier *courier)
{
    ledger_close(&courier->ledger);
    search_free(courier->search);
    builder_free(courier->builder);
    dead_letters_close(&courier->dead_letters);
    buf_free(&courier->body);
    buf_free(&courier->path);
    VEC_FREE(&courier->sent);
    map_clear(&courier->replayed, NULL);
}

/* A replay doubts what the group finished long ago from the replay's start, so that one refresh serves it
 * all. That does not hold for a range that the replay itself has written since. */
static bool is_old_doubt(const struct courier *courier, const struct batch *batch)
{
    for (const struct delivery *delivery = batch->deliveries.first; delivery;
         delivery = delivery->next_in_lane)
        if (!delivery->settled)
            return false;
    VEC_FOREACH (key, &batch->claims.keys) {
        uintptr_t written = (uintptr_t)map_get(&courier->replayed, (struct span){key->name, key->name_len});
        if (batch->claims.all.items[key->first].start < written || written == UINTPTR_MAX)
            return false;
    }
    return true;
}

static void note_replayed(struct courier *courier, const struct batch *batch)
{
    VEC_FOREACH (key, &batch->claims.keys) {
        struct span name = {key->name, key->name_len};
        uintptr_t end = MIN(batch->claims.all.items[key->last].end, UINTPTR_MAX);
        map_put(&courier->replayed, name, (void *)MAX(end, (uintptr_t)map_get(&courier->replayed, name)));
    }
    if (courier->replayed.count > REPLAYED_KEYS_MAX) {
        map_clear(&courier->replayed, NULL);
        courier->replayed_since = clock_now();
    }
}

static void report_skipped(const struct piece *piece, const struct claim *claim)
{
    const struct block *block = &piece->block;
    stat_add(STAT_LOST_BYTES, (int64_t)claim->skipped);
    log_error("bytes %" PRIu64 " to %" PRIu64 " of %.*s on %.*s are missing; `logonce-agent resend` restores "
              "them if the file is still there",
              claim->start - claim->skipped, claim->start, SPAN_ARG(block->path), SPAN_ARG(block->host));
}

static void apply_verdicts(struct errand *errand)
{
    struct batch *batch = &errand->batch;
    int64_t counts[VERDICT_IN_DOUBT + 1] = {[VERDICT_DUPLICATE] = (int64_t)batch->twin_count};
    VEC_FOREACH (piece, &batch->pieces) {
        if (piece->kind == RECORD_CORRUPT)
            continue;
        const struct claim *claim = &batch->claims.all.items[piece->claim];
        counts[claim->verdict] += piece->record_count;
        errand->marks.distrusts_unrefreshed |= claim->distrusted;
        if (claim->skipped && piece->delivery->after_gap)
            report_skipped(piece, claim);
        for (uint32_t i = 0; claim->verdict != VERDICT_NEW && i < piece->document_count; i++)
            batch->documents.items[piece->first_document + i].stage =
                claim->verdict == VERDICT_DUPLICATE ? STAGE_DONE : STAGE_DOUBTED;
    }
    for (size_t verdict = 0; verdict < LENGTH_OF(counts); verdict++)
        stat_add((enum statistic)(STAT_NEW + verdict), counts[verdict]);
}

static enum step fail_at_ledger(const struct courier *courier, struct errand *errand)
{
    buf_add(&errand->cause, span_of(courier->ledger.redis.error));
    return STEP_FAILED;
}

static enum step claim(struct courier *courier, struct errand *errand)
{
    errand->marks.judged_at = clock_now();
    if (!ledger_claim(&courier->ledger, &errand->batch.claims))
        return fail_at_ledger(courier, errand);
    errand->marks.claimed = true;
    errand->marks.is_old_doubt = is_old_doubt(courier, &errand->batch);
    errand->marks.doubted_at = errand->marks.is_old_doubt ? courier->replayed_since : clock_now();
    apply_verdicts(errand);
    return STEP_AGAIN;
}

static bool prepare_targets(struct courier *courier, struct errand *errand)
{
    struct shared *shared = courier->shared;
    VEC_FOREACH (target, &errand->batch.targets)
        if (!target_prepare(&shared->targets, *target, shared->config, courier->search, &errand->cause))
            return false;
    return true;
}

static enum step create(struct courier *courier, struct errand *errand)
{
    struct batch *batch = &errand->batch;
    size_t done_before = errand->marks.unchecked ? batch_count(batch, STAGE_DONE) : 0;
    errand->marks.wrote = true;
    enum step step = prepare_targets(courier, errand) ? create_unsent(courier, errand) : STEP_FAILED;
    if (errand->marks.unchecked) {
        /* Doing without a lookup is for one try: by the time that writes work, lookups may too. */
        stat_add(STAT_UNCHECKED,
                 (int64_t)MIN(errand->marks.unchecked, batch_count(batch, STAGE_DONE) - done_before));
        batch_move(batch, STAGE_UNSENT, STAGE_DOUBTED);
        errand->marks.unchecked = 0;
    }
    return step;
}

static enum step bury(struct courier *courier, struct errand *errand)
{
    struct shared *shared = courier->shared;
    if (shared->dead_letters) { /* they are in the topic already */
        stat_add(STAT_DEAD_LETTERS, (int64_t)batch_move(&errand->batch, STAGE_DEAD, STAGE_DONE));
        return STEP_AGAIN;
    }
    if (!dead_letters_write(&courier->dead_letters, &errand->batch, &shared->abandon, &errand->cause))
        return STEP_FAILED;
    static _Atomic int64_t next_notice_at;
    if (notice_is_due(&next_notice_at))
        log_error("some events could not be indexed, and are in the topic %s; `logonce-sink dead-letters` "
                  "lists them",
                  shared->config->kafka.dead_letter_topic);
    return STEP_AGAIN;
}

static enum step finish(struct courier *courier, struct errand *errand)
{
    if (!ledger_mark_done(&courier->ledger, &errand->batch.claims))
        return fail_at_ledger(courier, errand);
    if (courier->shared->replay_began_at && errand->marks.wrote)
        note_replayed(courier, &errand->batch);
    if (courier->body.room > 4 * (size_t)courier->shared->config->elasticsearch.bulk_size)
        buf_free(&courier->body); /* a giant has passed */
    stat_add(STAT_EMPTY, (int64_t)errand->batch.empty_count);
    stat_add(STAT_UNPARSED, (int64_t)builder_take_unparsed(courier->builder));
    return STEP_DONE;
}

static enum step take_step(struct courier *courier, struct errand *errand)
{
    const struct batch *batch = &errand->batch;
    if (errand->marks.claimed && batch_count(batch, STAGE_DONE) == batch->documents.count)
        return finish(courier, errand);
    if (errand_is_revoked(courier->shared, errand))
        return STEP_REVOKED;
    if (!errand->marks.claimed)
        return claim(courier, errand);
    if (batch_count(batch, STAGE_DOUBTED))
        return look_up_doubted(courier, errand);
    return batch_count(batch, STAGE_UNSENT) ? create(courier, errand) : bury(courier, errand);
}

enum step courier_advance(struct courier *courier, struct errand *errand)
{
    enum step step;
    do {
        errand->cause.len = 0;
        step = take_step(courier, errand);
    } while (step == STEP_AGAIN);
    return step;
}

bool notice_is_due(_Atomic int64_t *next_at)
{
    int64_t now = clock_now();
    int64_t due = *next_at;
    return now >= due && atomic_compare_exchange_strong(next_at, &due, now + MINUTES);
}

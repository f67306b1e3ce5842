/* Asks the index which documents in doubt it has. A search covers every backing index, which `create` does
 * not. */
#include "common/clock.h"
#include "common/json.h"
#include "sink/courier.h"
#include "sink/stats.h"

#define IDS_PER_SEARCH 5000
#define REFRESH_SPACING SECONDS
#define REFRESH_POLL 50

struct wanted {
    char id[EVENT_ID_LEN];
    struct document *document;
};

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, EVENT_ID_LEN);
}

static bool number_at(struct span object, struct span path, uint64_t *number)
{
    struct json_value value;
    return json_find(object, path, &value) && span_to_u64(value.raw, number);
}

/* An index that does not exist has no documents. A refresh counts replicas that are not assigned in its
 * total. */
static bool is_complete(const struct search_reply *reply, bool is_search, struct buf *cause)
{
    if (reply->status == 404 && memmem(reply->body.data, reply->body.len, "index_not_found_exception", 25))
        return true;
    if (!search_succeeded(reply)) {
        search_explain(reply, cause);
        return false;
    }
    uint64_t total, successful, failed;
    struct json_value timed_out;
    if (number_at(reply->body, SPAN("_shards.failed"), &failed) && !failed &&
        number_at(reply->body, SPAN("_shards.total"), &total) &&
        number_at(reply->body, SPAN("_shards.successful"), &successful) &&
        (is_search ? successful == total && json_find(reply->body, SPAN("timed_out"), &timed_out) &&
                         span_equal(timed_out.raw, SPAN("false"))
                   : successful || !total))
        return true;
    buf_printf(cause, "%s did not hear from every shard", reply->server);
    return false;
}

static struct search_reply ask(struct courier *courier, const struct target *target, const char *endpoint,
                               struct span body)
{
    courier->path.len = 0;
    buf_printf(&courier->path, "/%s/%s", target->name, endpoint);
    return search_request(courier->search, "POST", buf_text(&courier->path), body);
}

/* Returns the number of hits. */
static size_t mark_hits(struct span reply, struct wanted *wanted, size_t count)
{
    struct json_value hits, hit, id;
    size_t seen = 0;
    int64_t present = 0;
    if (!json_find(reply, SPAN("hits.hits"), &hits))
        return 0;
    for (struct json_reader reader = json_elements(hits.raw); json_next_element(&reader, &hit); seen++) {
        if (!json_find(hit.raw, SPAN("_id"), &id) || id.raw.len != EVENT_ID_LEN + 2)
            continue;
        struct wanted *found = bsearch(id.raw.data + 1, wanted, count, sizeof *wanted, compare_ids);
        if (found && found->document->stage == STAGE_DOUBTED) {
            found->document->stage = STAGE_DONE;
            present++;
        }
    }
    stat_add(STAT_PRESENT, present);
    return seen;
}

static size_t write_query(struct buf *body, const struct wanted *wanted, size_t count)
{
    size_t asked = 0;
    body->len = 0;
    buf_add(body, SPAN("{\"query\":{\"ids\":{\"values\":["));
    for (size_t i = 0; i < count; i++) {
        if (wanted[i].document->stage != STAGE_DOUBTED)
            continue;
        buf_add(body, asked++ ? SPAN(",\"") : SPAN("\""));
        buf_add(body, MAP_KEY(wanted[i].id));
        buf_add_char(body, '"');
    }
    buf_printf(body, "]}},\"size\":%zu,\"_source\":false,\"sort\":[\"_doc\"],\"track_total_hits\":false}",
               asked);
    return asked;
}

static bool search_for(struct courier *courier, const struct target *target, struct wanted *wanted,
                       size_t count, struct buf *cause)
{
    qsort(wanted, count, sizeof *wanted, compare_ids);
    /* Where the index has an id twice, a full page may have left another out. */
    size_t asked_before = SIZE_MAX;
    for (size_t asked; (asked = write_query(&courier->body, wanted, count)) && asked < asked_before;) {
        stat_add(STAT_LOOKUPS, 1);
        struct search_reply reply =
            ask(courier, target,
                "_search?allow_partial_search_results=false&ignore_unavailable=true&request_cache=false"
                "&filter_path=timed_out,_shards,hits.hits._id,error",
                buf_span(&courier->body));
        if (!is_complete(&reply, true, cause))
            return false;
        if (mark_hits(reply.body, wanted, count) < asked)
            break;
        asked_before = asked;
    }
    return true;
}

static bool search_doubted(struct courier *courier, struct errand *errand, const struct target *target)
{
    AUTO_FREE struct wanted *wanted = xmalloc(IDS_PER_SEARCH * sizeof *wanted);
    size_t limit = MAX(MIN(IDS_PER_SEARCH, courier->bulk_limit / (2 * EVENT_ID_LEN)), 100);
    size_t count = 0;
    for (struct walk walk = {.batch = &errand->batch, .stage = STAGE_DOUBTED, .only = target};
         walk_next(&walk);) {
        walk_id(&walk, wanted[count].id);
        wanted[count++].document = walk.document;
        if (count < limit)
            continue;
        if (!search_for(courier, target, wanted, count, &errand->cause))
            return false;
        count = 0;
    }
    return search_for(courier, target, wanted, count, &errand->cause);
}

/* Lanes share refreshes: one serves every doubt that arose before it began. */
static enum step refresh(struct courier *courier, struct errand *errand, struct target *target)
{
    if (target->refreshed_from > errand->marks.doubted_at)
        return STEP_DONE;
    int64_t now = clock_now();
    int64_t due = target->next_refresh_at;
    if (now < due || now <= errand->marks.doubted_at ||
        !atomic_compare_exchange_strong(&target->next_refresh_at, &due, NEVER)) {
        errand->wait = due == NEVER ? REFRESH_POLL : MAX(due - now, 1);
        return STEP_WAIT;
    }
    struct search_reply reply = ask(courier, target, "_refresh?ignore_unavailable=true", SPAN(""));
    bool refreshed = is_complete(&reply, false, &errand->cause);
    if (refreshed)
        target->refreshed_from = now;
    target->next_refresh_at = now + REFRESH_SPACING;
    return refreshed ? STEP_DONE : STEP_FAILED;
}

static size_t end_doubt(struct batch *batch, const struct target *target)
{
    size_t count = 0;
    for (struct walk walk = {.batch = batch, .stage = STAGE_DOUBTED, .only = target}; walk_next(&walk);
         count++)
        walk.document->stage = STAGE_UNSENT;
    return count;
}

/* When loss and duplicates are the only choices, send again. An outage of the whole cluster is no such case.
 */
static bool has_lost_patience(struct courier *courier, struct target *target)
{
    int64_t now = clock_now();
    if (!bulk_endpoint_answers(courier)) {
        target->lookups_failing_since = 0;
        return false;
    }
    int64_t since = 0;
    return !atomic_compare_exchange_strong(&target->lookups_failing_since, &since, now) &&
           now - since >= courier->shared->config->elasticsearch.lookup_patience;
}

static enum step look_up_in(struct courier *courier, struct errand *errand, struct target *target)
{
    errand->cause.len = 0;
    buf_printf(&errand->cause, "cannot look up documents in %s: ", target->name);
    enum step step = refresh(courier, errand, target);
    if (step == STEP_WAIT) {
        /* What is found needs no refresh, and after a restart that is usually everything. */
        if (errand->marks.sifted || errand->marks.distrusts_unrefreshed)
            return STEP_WAIT;
        errand->marks.sifted = true;
        return search_doubted(courier, errand, target) ? STEP_AGAIN : STEP_WAIT;
    }
    if (step == STEP_DONE && search_doubted(courier, errand, target)) {
        target->lookups_failing_since = 0;
        end_doubt(&errand->batch, target);
        return STEP_DONE;
    }
    if (!has_lost_patience(courier, target))
        return STEP_FAILED;
    if (notice_is_due(&target->next_unchecked_notice_at))
        log_error("%s; indexing without a lookup, which may double documents", buf_text(&errand->cause));
    if (step == STEP_FAILED) /* only the refresh, so a search may still find some */
        search_doubted(courier, errand, target);
    errand->marks.unchecked += end_doubt(&errand->batch, target);
    return STEP_DONE;
}

enum step look_up_doubted(struct courier *courier, struct errand *errand)
{
    struct progress_marks *marks = &errand->marks;
    int64_t began_at = clock_now();
    /* A refresh from before a long hold would not show what another sink wrote during it. */
    if (!marks->is_old_doubt &&
        began_at - marks->doubted_at > courier->shared->verdict_life + REFRESH_SPACING)
        errand_doubt_from_now(errand);
    /* If some documents keep an older verdict, the batch keeps its age. */
    bool renews_all = !batch_count(&errand->batch, STAGE_UNSENT);
    enum step result = STEP_AGAIN;
    VEC_FOREACH (target, &errand->batch.targets) {
        if (!walk_next(&(struct walk){.batch = &errand->batch, .stage = STAGE_DOUBTED, .only = *target}))
            continue;
        enum step step = look_up_in(courier, errand, *target);
        if (step == STEP_FAILED)
            return step;
        result = step == STEP_WAIT ? step : result;
    }
    if (renews_all) {
        /* One slow lookup may be a frozen process, and is repeated. Two are a slow index. */
        marks->judged_at = marks->lookup_was_slow ? clock_now() : began_at;
        marks->lookup_was_slow = clock_now() - began_at > courier->shared->verdict_life / 2;
    }
    return result;
}

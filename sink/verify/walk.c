/* Reads the place of every document, file by file and in order of offset. Sums would be quicker, but a
 * doubled line and a lost one of the same length cancel out in them. Aggregations only plan the reading, so
 * that no request sorts more than about one page. */
#include "sink/verify/audit.h"

#include <inttypes.h>
#include <stdio.h>

#define PAGE_SIZE 10000 /* the most that an index gives by default */
#define SLICE_DOCUMENTS 9000
#define SLICES_PER_REQUEST 200 /* each takes three of a query's 1,024 clauses */
#define FILES_PER_PLAN 1000
/* A container's event can cover bytes this far past its offset, so that much more is read on each side. */
#define INTERLEAVING_MAX (4 * MIB)

/* A document's sort values. */
struct place {
    struct span raw;
    struct span id;
    int64_t numbers[3]; /* offset, span, gap */
};

static bool next_place(struct json_reader *hits, struct place *place)
{
    struct json_value hit, value;
    if (!json_next_element(hits, &hit))
        return false;
    *place = (struct place){.raw = raw_at(hit.raw, "sort"), .id = SPAN("")};
    struct json_reader values = json_elements(place->raw);
    if (json_next_element(&values, &value) && value.type == JSON_STRING)
        place->id = json_inside(&value);
    for (size_t i = 0; i < LENGTH_OF(place->numbers) && json_next_element(&values, &value); i++)
        place->numbers[i] = number_of(&value);
    return true;
}

static bool ask_for_page(struct audit *audit, struct span after, struct span *reply)
{
    struct buf body = {0};
    buf_printf(
        &body,
        "{\"size\":%d,\"track_total_hits\":false,\"stored_fields\":\"_none_\",\"sort\":["
        "{\"log.file.id\":{\"unmapped_type\":\"keyword\"}},{\"log.offset\":{\"unmapped_type\":\"long\"}},"
        "{\"log.span\":{\"unmapped_type\":\"long\",\"missing\":0}},"
        "{\"log.gap\":{\"unmapped_type\":\"long\",\"missing\":0}}],",
        PAGE_SIZE);
    if (after.len)
        buf_printf(&body, "\"search_after\":%.*s,", SPAN_ARG(after));
    buf_add(&body, SPAN("\"query\":{\"constant_score\":{\"filter\":{\"bool\":{\"should\":["));
    VEC_FOREACH (slice, &audit->slices) {
        buf_add(&body, slice > audit->slices.items ? SPAN(",") : SPAN(""));
        add_slice_query(&body, slice->id, slice->offsets);
    }
    buf_add(&body, SPAN("]}}}}}"));
    return audit_search(audit, &body, "hits.hits.sort", reply);
}

/* Moves `*at` past the slices of files that sort before `id`, or past all if that is NULL. */
static bool finish_files_before(struct audit *audit, size_t *at, const struct span *id)
{
    for (; *at < audit->slices.count; ++*at) {
        const struct slice *slice = &audit->slices.items[*at];
        if (id && span_equal(*id, span_of(slice->id)))
            break;
        if (slice->is_last && !audit_judge_file(audit, slice))
            return false;
    }
    return true;
}

/* The next page starts after a place, and so would skip a twin of this page's last document. Hence all with
 * that last place are left to the next page. Returns how many to take now. */
static size_t places_to_take(const struct place *places, size_t count)
{
    size_t taken = count;
    while (count == PAGE_SIZE && taken && span_equal(places[taken - 1].raw, places[count - 1].raw))
        taken--;
    return taken ? taken : count;
}

/* Leaves in `after` where the next page starts, or nothing after the last one. */
static bool read_page(struct audit *audit, size_t *slice_at, struct buf *after)
{
    struct span reply;
    if (!ask_for_page(audit, buf_span(after), &reply))
        return false;
    AUTO_BUF page = {0}; /* judging a file may make requests of its own */
    buf_add(&page, raw_at(reply, "hits.hits"));
    AUTO_FREE struct place *places = xcalloc(PAGE_SIZE, sizeof *places);
    struct json_reader hits = json_elements(buf_span(&page));
    size_t count = 0;
    while (count < PAGE_SIZE && next_place(&hits, &places[count]))
        count++;
    size_t taken = places_to_take(places, count);
    for (const struct place *place = places; place < places + taken; place++) {
        if (!finish_files_before(audit, slice_at, &place->id))
            return false;
        coverage_add(&audit->coverage, place->numbers[0], place->numbers[1], place->numbers[2]);
    }
    audit->documents += (int64_t)taken;
    progress_update(&audit->progress, audit->documents, MAX(audit->documents, audit->documents_expected));
    after->len = 0;
    buf_add(after, count == PAGE_SIZE ? places[taken - 1].raw : SPAN(""));
    return true;
}

static bool read_slices(struct audit *audit)
{
    AUTO_BUF after = {0};
    size_t slice_at = 0;
    for (bool more = audit->slices.count; more; more = after.len)
        if (!read_page(audit, &slice_at, &after))
            return false;
    bool finished = finish_files_before(audit, &slice_at, NULL);
    audit->slices.count = 0;
    audit->sliced_documents = 0;
    return finished;
}

static bool add_slice(struct audit *audit, const struct slice *slice, int64_t documents)
{
    bool is_full =
        audit->slices.count == SLICES_PER_REQUEST || audit->sliced_documents + documents > SLICE_DOCUMENTS;
    if (is_full && !read_slices(audit))
        return false;
    VEC_PUSH(&audit->slices, *slice);
    audit->sliced_documents += documents;
    return true;
}

static struct slice whole_file(struct audit *audit, struct span id)
{
    struct slice file = {.offsets = {0, NO_LIMIT}, .wanted = {0, NO_LIMIT}, .is_last = true};
    struct known_file *known = map_get(&audit->known, id);
    snprintf(file.id, sizeof file.id, "%.*s", SPAN_ARG(id));
    if (known)
        known->audited = true;
    return file;
}

/* A lost line has no time, so a time range reaches out to the documents on either side of those in it. */
static bool narrow_to_time(struct audit *audit, struct slice *file, int64_t first, int64_t last)
{
    int64_t before = 0, after = NO_LIMIT;
    if (audit->scope.since_ms && first > 0 &&
        !find_offset(audit, file->id, (struct range){0, first}, true, &before))
        return false;
    if (audit->scope.until_ms != NO_LIMIT &&
        !find_offset(audit, file->id, (struct range){last + 1, NO_LIMIT}, false, &after))
        return false;
    file->wanted = (struct range){before, after};
    file->offsets = (struct range){MAX(before - INTERLEAVING_MAX, 0),
                                   after == NO_LIMIT ? after : after + INTERLEAVING_MAX};
    return true;
}

static bool plan_file(struct audit *audit, struct span bucket)
{
    struct json_value id;
    uuid_t parsed;
    if (!json_find(bucket, SPAN("key.file"), &id) || id.raw.len != UUID_STR_LEN + 1 ||
        uuid_parse_range(id.raw.data + 1, id.raw.data + UUID_STR_LEN, parsed) != 0)
        return true;
    struct slice file = whole_file(audit, json_inside(&id));
    int64_t first = number_at(bucket, "offsets.min", 0), last = number_at(bucket, "offsets.max", 0);
    int64_t documents = number_at(bucket, "doc_count", 0), pieces = documents / SLICE_DOCUMENTS + 1;
    if (!narrow_to_time(audit, &file, first, last))
        return false;
    for (int64_t i = 1; i < pieces; i++) {
        struct slice piece = file;
        piece.is_last = false;
        piece.offsets.end = file.offsets.start = first + (last - first) / pieces * i;
        if (!add_slice(audit, &piece, SLICE_DOCUMENTS))
            return false;
    }
    return add_slice(audit, &file, documents / pieces);
}

/* Leaves in `after` where the next files start, or nothing after the last ones. */
static bool plan_some_files(struct audit *audit, struct buf *after)
{
    struct buf body = {0};
    buf_printf(&body,
               "{\"size\":0,\"track_total_hits\":%s,\"aggs\":{\"files\":{"
               "\"aggs\":{\"offsets\":{\"stats\":{\"field\":\"log.offset\"}}},\"composite\":{\"size\":%d,%s%s"
               "\"sources\":[{\"file\":{\"terms\":{\"field\":\"log.file.id\"}}}]}}},\"query\":",
               after->len ? "false" : "true", FILES_PER_PLAN, buf_text(after), after->len ? "," : "");
    add_scope_query(&body, &audit->scope);
    buf_add_char(&body, '}');
    struct span reply;
    if (!audit_search(audit, &body, "hits.total,aggregations", &reply))
        return false;
    audit->documents_expected = number_at(reply, "hits.total.value", audit->documents_expected);
    AUTO_BUF plan = {0};
    buf_add(&plan, raw_at(reply, "aggregations.files"));
    struct json_reader buckets = json_elements(raw_at(buf_span(&plan), "buckets"));
    int count = 0;
    for (struct json_value bucket; json_next_element(&buckets, &bucket); count++)
        if (!plan_file(audit, bucket.raw))
            return false;
    after->len = 0;
    if (count == FILES_PER_PLAN)
        buf_printf(after, "\"after\":%.*s", SPAN_ARG(raw_at(buf_span(&plan), "after_key")));
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* These may have no documents at all, or none under the path or in the time that was asked for. */
static bool plan_files_known_only_to_the_ledger(struct audit *audit)
{
    VEC(const char *) ids = {0};
    MAP_FOREACH (entry, &audit->known) {
        const struct known_file *known = entry->value;
        if (known->in_scope && !known->audited)
            VEC_PUSH(&ids, entry->key);
    }
    if (ids.count)
        qsort(ids.items, ids.count, sizeof *ids.items, compare_ids);
    bool planned = true;
    for (size_t i = 0; planned && i < ids.count; i++) {
        struct slice file = whole_file(audit, span_of(ids.items[i]));
        planned = add_slice(audit, &file, 0);
    }
    VEC_FREE(&ids);
    return planned;
}

bool audit_walk(struct audit *audit)
{
    AUTO_BUF after = {0};
    struct span reply;
    if (!audit_request(audit, "POST", "_refresh?filter_path=_shards", SPAN(""), &reply))
        return false;
    do {
        if (!plan_some_files(audit, &after))
            return false;
    } while (after.len);
    return read_slices(audit) && plan_files_known_only_to_the_ledger(audit) && read_slices(audit);
}

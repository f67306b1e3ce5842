/* Tells losses from work in flight and from what retention has removed. */
#include "common/scan.h"
#include "sink/verify/audit.h"

#define LISTED_PER_FILE_MAX 1000
#define LISTED_MAX 100000
#define GENERATION_DIGITS 6

struct oldest_index {
    uint64_t generation;
    int64_t created_ms;
};

/* Takes .ds-NAME-000002, .ds-NAME-2027.01.02-000002 or NAME-000002 down to NAME. Other names stay, with 0. */
static uint64_t take_generation(struct span *index)
{
    static const size_t date_len = sizeof "-2027.01.02" - 1;
    struct span name = *index;
    uint64_t generation;
    if (name.len <= GENERATION_DIGITS + 1 || name.data[name.len - GENERATION_DIGITS - 1] != '-' ||
        !span_to_u64(span_after(name, name.len - GENERATION_DIGITS), &generation))
        return 0;
    name.len -= GENERATION_DIGITS + 1;
    const char *date = name.len > date_len ? name.data + name.len - date_len : "";
    if (date[0] == '-' && is_digit(date[1]) && date[5] == '.' && date[8] == '.')
        name.len -= date_len;
    *index = span_starts_with(name, SPAN(".ds-")) ? span_after(name, strlen(".ds-")) : name;
    return generation;
}

/* Asked once, and only if a file lacks its start: it takes a privilege that indexing does not. */
static bool read_retention(struct audit *audit)
{
    struct span reply;
    if (audit->knows_retention)
        return true;
    audit->knows_retention = true;
    if (!audit_request(audit, "GET", "_settings/index.creation_date?flat_settings=true", SPAN(""), &reply))
        return false;
    struct json_reader indices = json_members(reply);
    for (struct json_value key, index; json_next_member(&indices, &key, &index);) {
        struct span name = json_inside(&key);
        struct oldest_index found = {.generation = take_generation(&name),
                                     .created_ms = number_at(index.raw, "settings.index.creation_date", 0)};
        struct oldest_index *oldest = map_get(&audit->oldest_index, name);
        if (!oldest)
            oldest = map_put(&audit->oldest_index, name, xmalloc(sizeof *oldest))->value;
        else if (oldest->generation < found.generation)
            continue;
        *oldest = found;
    }
    return true;
}

/* Retention removes a stream's oldest indices, and with them the starts of files, or whole files that have
 * been quiet since. It explains no other hole. */
static bool start_has_expired(const struct audit *audit, const char *index, const struct known_file *known)
{
    struct span stream = span_of(index);
    take_generation(&stream);
    const struct oldest_index *oldest = map_get(&audit->oldest_index, stream);
    if (!oldest || oldest->generation <= 1 || (known && known->began_ms > oldest->created_ms))
        return false;
    return audit->coverage.documents || (known && known->time_ms <= oldest->created_ms);
}

static void add_finding(struct audit *audit, struct file_findings *file, enum finding_kind kind,
                        struct range range)
{
    file->ranges[kind]++;
    file->bytes[kind] += range.end - range.start;
    if (file->listed.count < LISTED_PER_FILE_MAX && audit->listed < LISTED_MAX && kind != FINDING_EXPIRED) {
        VEC_PUSH(&file->listed, (struct finding){kind, range});
        audit->listed++;
    }
}

void file_names_free(struct file_names *names)
{
    free(names->host);
    free(names->path);
    free(names->index);
}

static bool add_findings(struct audit *audit, const char *id, const struct known_file *known,
                         const range_set *missing)
{
    VEC_PUSH(&audit->findings, (struct file_findings){.in_ledger = known != NULL});
    struct file_findings *file = &audit->findings.items[audit->findings.count - 1];
    memcpy(file->id, id, sizeof file->id);
    if (known)
        file->names = (struct file_names){xstrdup(known->names.host), xstrdup(known->names.path),
                                          xstrdup(known->names.index)};
    else if (!find_names(audit, id, &file->names))
        return false;
    VEC_FOREACH (hole, missing) {
        if (hole->start == 0 && !read_retention(audit))
            return false;
        bool expired = hole->start == 0 && start_has_expired(audit, file->names.index, known);
        add_finding(audit, file, expired ? FINDING_EXPIRED : FINDING_MISSING, *hole);
    }
    VEC_FOREACH (twice, &audit->coverage.doubled)
        add_finding(audit, file, FINDING_DOUBLED, *twice);
    return true;
}

bool audit_judge_file(struct audit *audit, const struct slice *last)
{
    struct coverage *coverage = &audit->coverage;
    const struct known_file *known = map_get(&audit->known, span_of(last->id));
    int64_t reached = coverage->covered.count ? coverage->covered.items[coverage->covered.count - 1].end : 0;
    range_set missing = {0};
    /* Above the ledger's done mark, documents are still arriving in any order. */
    coverage_missing(coverage,
                     (struct range){last->wanted.start, MIN(last->wanted.end, known ? known->done : reached)},
                     &missing);
    audit->files++;
    bool judged =
        !(missing.count || coverage->doubled.count) || add_findings(audit, last->id, known, &missing);
    VEC_FREE(&missing);
    coverage_free(coverage);
    return judged;
}

/* `verify`: is every line in the index, once? See docs/verify.md. */
#include "common/cli.h"
#include "common/clock.h"
#include "common/table.h"
#include "dedup/ledger.h"
#include "sink/config.h"
#include "sink/index_name.h"
#include "sink/run.h"
#include "sink/verify/audit.h"

#include <fnmatch.h>

/* As the index's wildcard query does, where brackets mean nothing. */
static bool matches(const char *pattern, const char *text, int flags)
{
    AUTO_BUF plain = {0};
    for (; pattern && *pattern; pattern++)
        buf_add(&plain, *pattern == '[' ? SPAN("\\[") : (struct span){pattern, 1});
    return !pattern || fnmatch(buf_text(&plain), text, flags) == 0;
}

static bool is_among_indices(const char *indices, const char *index)
{
    AUTO_FREE char *copy = xstrdup(indices);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, ","));)
        if (matches(pattern, index, 0))
            return true;
    return false;
}

static char *copy_span(struct span text)
{
    return xstrndup(text.len ? text.data : "", text.len);
}

static void known_file_free(void *object)
{
    if (object)
        file_names_free(&((struct known_file *)object)->names);
    free(object);
}

static void remember_file(const struct ledger_file *file, void *context)
{
    struct audit *audit = context;
    const struct scope *scope = &audit->scope;
    char id[UUID_STR_LEN];
    uuid_unparse_lower(file->id, id);
    struct known_file *known = xmalloc(sizeof *known);
    *known = (struct known_file){
        .names = {copy_span(file->label.host), copy_span(file->label.path), copy_span(file->label.index)},
        .done = (int64_t)file->done,
        .began_ms = file->began_ns / NS_PER_MS,
        .time_ms = file->time_ns / NS_PER_MS};
    known->in_scope = is_among_indices(scope->indices, known->names.index) &&
                      matches(scope->path, known->names.path, FNM_LEADING_DIR) &&
                      known->time_ms >= scope->since_ms && known->time_ms <= scope->until_ms;
    known->is_busy = file->claimed > file->done;
    known_file_free(map_remove(&audit->known, span_of(id)));
    if (matches(scope->host, known->names.host, 0))
        map_put(&audit->known, span_of(id), known);
    else
        known_file_free(known);
}

static bool read_ledger(struct audit *audit, struct ledger *ledger)
{
    if (!ledger || ledger_list_files(ledger, remember_file, audit))
        return true;
    buf_printf(&audit->error, "cannot read the ledger: %s; --no-ledger checks what the index alone can show",
               ledger->redis.error);
    return false;
}

/* A file that reached the ledger only while the index was being read may have had holes for a moment. */
static bool excuse_new_files(struct audit *audit, struct ledger *ledger)
{
    bool any = false;
    VEC_FOREACH (file, &audit->findings)
        any |= !file->in_ledger && file->ranges[FINDING_MISSING];
    if (any && !read_ledger(audit, ledger))
        return false;
    VEC_FOREACH (file, &audit->findings)
        if (!file->in_ledger && map_get(&audit->known, span_of(file->id)))
            file->ranges[FINDING_MISSING] = file->bytes[FINDING_MISSING] = 0;
    return true;
}

static void report_findings(struct report *report, const struct audit *audit)
{
    report_table(report, "faults", COLUMNS("host", "path", "fault", "start", "end", "bytes", "file_id"));
    VEC_FOREACH (file, &audit->findings) {
        VEC_FOREACH (finding, &file->listed) {
            if (!file->ranges[finding->kind])
                continue;
            report_text(report, span_of(file->names.host));
            report_text(report, span_of(file->names.path));
            report_text(report, finding->kind == FINDING_MISSING ? SPAN("missing") : SPAN("doubled"));
            report_number(report, finding->range.start);
            report_number(report, finding->range.end);
            report_number(report, finding->range.end - finding->range.start);
            report_text(report, span_of(file->id));
        }
    }
}

static void report_count(struct report *report, const char *name, int64_t count)
{
    report_fact(report, name);
    report_number(report, count);
}

/* A mistyped name, or a host that never shipped, must not pass for a clean audit. A quiet hour may. */
static bool names_no_file(const struct audit *audit)
{
    const struct scope *scope = &audit->scope;
    return !audit->files && (scope->host || scope->path) && !scope->since_ms && scope->until_ms == NO_LIMIT;
}

static int report_audit(const struct audit *audit, bool as_json)
{
    static const char *const byte_names[] = {"bytes_missing", "bytes_doubled", "bytes_expired"};
    int64_t bytes[3] = {0}, faulty = 0, unlisted = 0, busy = 0;
    VEC_FOREACH (file, &audit->findings) {
        for (size_t kind = 0; kind < LENGTH_OF(bytes); kind++)
            bytes[kind] += file->bytes[kind];
        int64_t ranges = file->ranges[FINDING_MISSING] + file->ranges[FINDING_DOUBLED];
        faulty += ranges > 0;
        unlisted += MAX(ranges - (int64_t)file->listed.count, 0);
    }
    MAP_FOREACH (entry, &audit->known)
        busy += ((struct known_file *)entry->value)->is_busy && ((struct known_file *)entry->value)->audited;
    struct report *report = report_new(as_json);
    report_findings(report, audit);
    report_count(report, "files", audit->files);
    report_count(report, "documents", audit->documents);
    report_count(report, "files_in_flight", busy);
    report_count(report, "files_with_faults", faulty);
    for (size_t kind = 0; kind < LENGTH_OF(bytes); kind++) {
        report_fact(report, byte_names[kind]);
        report_size(report, bytes[kind]);
    }
    if (unlisted || as_json)
        report_count(report, "faults_not_listed", unlisted);
    if (bytes[FINDING_MISSING])
        report_note(
            report,
            "To restore lines: logonce-sink replay while Kafka has them, else logonce-agent resend PATH.");
    else if (!audit->files)
        report_note(report, "Found no file to check in %s.", audit->scope.indices);
    else if (!faulty)
        report_note(report, "No line is missing or doubled.");
    report_print(report);
    return faulty || names_no_file(audit) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void audit_free(struct audit *audit)
{
    search_free(audit->search);
    map_clear(&audit->known, known_file_free);
    map_clear(&audit->oldest_index, free);
    VEC_FOREACH (file, &audit->findings) {
        file_names_free(&file->names);
        VEC_FREE(&file->listed);
    }
    VEC_FREE(&audit->findings);
    VEC_FREE(&audit->slices);
    coverage_free(&audit->coverage);
    buf_free(&audit->error);
}

/* The ledger is read first: whatever it calls done by then, a refresh makes visible. */
static int run_audit(const struct cli_args *args, const struct sink_config *config, struct scope scope)
{
    struct audit audit = {.scope = scope,
                          .search = search_new(&config->elasticsearch, 0, NULL),
                          .progress = {.label = "Verifying", .unit = "documents"}};
    struct ledger ledger, *wanted = cli_flag(args, "no-ledger") ? NULL : &ledger;
    ledger_open(&ledger, &config->redis, config->kafka.group);
    bool finished = read_ledger(&audit, wanted) && audit_walk(&audit) && excuse_new_files(&audit, wanted);
    progress_end(&audit.progress);
    int status = finished ? report_audit(&audit, cli_flag(args, "json")) : EXIT_FAILURE;
    if (!finished)
        log_error("%s", buf_text(&audit.error));
    ledger_close(&ledger);
    audit_free(&audit);
    return status;
}

static char *configured_indices(const struct sink_config *config)
{
    struct buf indices = {0};
    VEC_FOREACH (topic, &config->kafka.topics) {
        AUTO_BUF wildcard = {0};
        index_wildcard(topic->index, &wildcard);
        if (!is_among_indices(buf_text(&indices), buf_text(&wildcard)))
            buf_printf(&indices, "%s%s", indices.len ? "," : "", buf_text(&wildcard));
    }
    return buf_text(&indices);
}

static int verify(const struct cli_args *args)
{
    AUTO_FREE char *path = cli_value(args, "path") ? xstrdup(cli_value(args, "path")) : NULL;
    if (span_ends_with(span_of(path), SPAN("/")))
        path[strlen(path) - 1] = '\0';
    struct scope scope = {.host = cli_value(args, "host"), .path = path, .until_ms = NO_LIMIT};
    if (!read_moment(args, "since", &scope.since_ms) ||
        (cli_value(args, "until") && !read_moment(args, "until", &scope.until_ms)))
        return EXIT_USAGE;
    if (scope.since_ms > scope.until_ms)
        return cli_refuse(args, "--since is later than --until");
    struct sink_config *config = conf_load_or_explain(&sink_table, args->config_path);
    if (!config)
        return EXIT_USAGE;
    AUTO_FREE char *indices = configured_indices(config);
    scope.indices = cli_value(args, "index") ? cli_value(args, "index") : indices;
    int status = run_audit(args, config, scope);
    conf_free(config);
    return status;
}

const struct cli_command verify_command = {
    .name = "verify",
    .help = "Name the byte ranges of each file that are missing from the index or doubled in it.",
    .run = verify,
    .options = {{"host", "NAME", "Only this host's files; * and ? may be used."},
                {"path", "PATH", "Only this file, or those in this folder; * and ? may be used."},
                {"since", "TIME", "Only from this time on: 1h for an hour ago, or 2027-01-02T14:00:00Z."},
                {"until", "TIME", "Only up to this time."},
                {"index", "NAMES", "Read these indices, not those of the config."},
                {"no-ledger", NULL, "Do without Redis. Missing ends and missing files then go unseen."},
                {"json", NULL, "Print JSON."}}};

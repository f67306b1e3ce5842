#include "agent/status.h"

#include "agent/control.h"
#include "agent/track/overview.h"
#include "common/clock.h"
#include "common/table.h"

#include <errno.h>
#include <stdio.h>

typedef VEC(struct file_overview) overview_list;

static void collect(void *context, const struct file_overview *file)
{
    VEC_PUSH((overview_list *)context, *file);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct file_overview *)a)->path, ((const struct file_overview *)b)->path);
}

static void report_text_or_none(struct report *report, const char *text)
{
    if (text && *text)
        report_text(report, span_of(text));
    else
        report_none(report);
}

static void report_file(struct report *report, const struct file_overview *file)
{
    char id[UUID_STR_LEN] = "";
    if (file->id)
        uuid_unparse_lower(file->id, id);
    report_text(report, span_of(file->path));
    report_text_or_none(report, file->source);
    report_text_or_none(report, id);
    if (file->has_position) {
        report_number(report, (int64_t)file->position);
        report_size(report, (int64_t)file->behind);
    } else {
        report_none(report);
        report_none(report);
    }
    report_printf(report, "%s%s%s", file->is_deleted ? "deleted, held open; " : "",
                  file->is_failure       ? "cannot read: "
                  : file->is_passed_over ? "passed over: "
                                         : "",
                  file->state);
}

void status_write(const struct tracker *tracker, pid_t pid, struct span trouble, bool as_json,
                  struct buf *out)
{
    struct tally tally = tracker_tally(tracker);
    struct report *report = report_new(as_json);
    report_fact(report, "running");
    report_bool(report, pid != 0);
    if (pid) {
        report_fact(report, "process");
        report_number(report, pid);
        report_fact(report, "held_by");
        AUTO_FREE char *cause = xstrndup(trouble.data, trouble.len);
        report_text_or_none(report, cause);
        report_fact(report, "bytes_held_in_deleted_files");
        report_size(report, tally.held_bytes);
        report_fact(report, "bytes_lost");
        report_size(report, tally.lost_bytes);
    }
    report_fact(report, "bytes_behind");
    report_size(report, tally.behind_bytes);

    overview_list files = {0};
    tracker_overview(tracker, collect, &files);
    if (files.count)
        qsort(files.items, files.count, sizeof *files.items, by_path);
    report_table(report, "files", COLUMNS("path", "source", "id", "position", "bytes_behind", "state"));
    VEC_FOREACH (file, &files)
        report_file(report, file);
    if (!files.count)
        report_note(report, "No source has any file.");
    VEC_FREE(&files);
    report_finish(report, out);
}

struct tracker *survey_files(const struct agent_config *config)
{
    log_configure(&(struct log_config){.level = LEVEL_ERROR});
    struct tracker *tracker = tracker_open(config, TRACK_SURVEY, (struct outlet){0}, clock_now());
    while (tracker && !tracker_started(tracker))
        tracker_step(tracker, clock_now());
    return tracker;
}

static bool write_stopped_status(const struct agent_config *config, bool as_json, struct buf *out)
{
    struct tracker *tracker = survey_files(config);
    if (tracker)
        status_write(tracker, 0, SPAN(""), as_json, out);
    tracker_close(tracker);
    return tracker != NULL;
}

static int run_status(const struct cli_args *args)
{
    struct agent_config *config = conf_load_or_explain(&agent_table, args->config_path);
    if (!config)
        return EXIT_USAGE;
    bool as_json = cli_flag(args, "json");
    AUTO_BUF text = {0};
    int result = control_ask(config->state_dir, as_json ? CONTROL_STATUS_JSON : CONTROL_STATUS, &text);
    bool known = result == -ESRCH ? write_stopped_status(config, as_json, &text) : result == 0;
    if (result < 0 && result != -ESRCH)
        log_error("cannot ask the agent through %s/control: %s%s", config->state_dir, strerror(-result),
                  result == -EACCES ? "; run this as root or as the agent's user" : "");
    fputs(buf_text(&text), stdout);
    conf_free(config);
    return known ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct cli_command status_command = {
    .name = "status",
    .help = "Show each file, how far it is shipped, and why it waits or is passed over.",
    .run = run_status,
    .options = {{"json", NULL, "Print JSON."}},
};

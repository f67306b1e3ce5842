/* `logonce-agent check`: the config, the state directory, the sources' files and Kafka. It changes nothing.
 */
#include "agent/check.h"

#include "agent/status.h"
#include "agent/track/overview.h"
#include "common/checkup.h"

#include <errno.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAILURES_SHOWN_MAX 20

static const char *user_name(void)
{
    const struct passwd *user = getpwuid(geteuid());
    return user ? user->pw_name : "this user";
}

/* Returns 0 or an errno. A directory that is missing must be one that can be made. */
static int try_directory(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return !S_ISDIR(status.st_mode) ? ENOTDIR : eaccess(path, R_OK | W_OK | X_OK) == 0 ? 0 : errno;
    if (errno != ENOENT)
        return errno;
    AUTO_FREE char *copy = xstrdup(path);
    const char *parent = dirname(copy);
    return strcmp(parent, path) == 0 ? ENOENT : try_directory(parent);
}

static bool try_state(struct checkup *checkup, const char *state_dir)
{
    int error = try_directory(state_dir);
    if (error)
        checkup_add(checkup, FINDING_FAILED, "state",
                    "%s cannot write in %s: %s; give it a directory of its own", user_name(), state_dir,
                    strerror(error));
    else
        checkup_add(checkup, FINDING_OK, "state", "%s can write in %s", user_name(), state_dir);
    return !error;
}

struct file_count {
    struct checkup *checkup;
    const char *source;
    size_t found;
    size_t passed_over;
};

static void list_failure(void *context, const struct file_overview *file)
{
    struct file_count *count = context;
    if (file->is_failure && count->found++ < FAILURES_SHOWN_MAX)
        checkup_add(count->checkup, FINDING_FAILED, "files",
                    "cannot read %s: %s; let %s read it, or exclude it", file->path, file->state,
                    user_name());
}

static void count_file(void *context, const struct file_overview *file)
{
    struct file_count *count = context;
    if (file->source && !file->is_failure && strcmp(file->source, count->source) == 0)
        ++*(file->is_passed_over ? &count->passed_over : &count->found);
}

static void try_files(struct checkup *checkup, const struct agent_config *config)
{
    struct tracker *tracker = survey_files(config);
    if (!tracker) {
        checkup_add(checkup, FINDING_FAILED, "state", "cannot read it; the message above says why");
        return;
    }
    struct file_count failures = {.checkup = checkup};
    tracker_overview(tracker, list_failure, &failures);
    if (failures.found > FAILURES_SHOWN_MAX)
        checkup_add(checkup, FINDING_FAILED, "files", "%zu more cannot be read; `status` lists them",
                    failures.found - FAILURES_SHOWN_MAX);
    VEC_FOREACH (source, &config->sources) {
        struct file_count count = {.source = source->name};
        tracker_overview(tracker, count_file, &count);
        AUTO_FREE char *subject = xasprintf("source %s", source->name);
        checkup_add(checkup, count.found ? FINDING_OK : FINDING_WARNING, subject,
                    "%zu file%s to follow, %zu passed over%s", count.found, count.found == 1 ? "" : "s",
                    count.passed_over, count.found ? "" : "; look at its paths and exclude");
    }
    if (!config->sources.count)
        checkup_add(checkup, FINDING_WARNING, "sources", "there are none, so nothing is shipped; add one");
    tracker_close(tracker);
}

static void try_kafka(struct checkup *checkup, const struct agent_config *config)
{
    CLEANUP(kafka_trial_close) struct kafka_trial trial;
    if (!kafka_trial_open(&trial, checkup, &config->kafka.client))
        return;
    VEC_FOREACH (source, &config->sources) {
        const struct source *first = config->sources.items;
        while (strcmp(first->topic, source->topic) != 0)
            first++;
        if (first == source)
            kafka_trial_topic(&trial, source->topic, TOPIC_FOR_WRITING);
    }
}

static void try_everything(struct checkup *checkup, const void *loaded)
{
    const struct agent_config *config = loaded;
    if (try_state(checkup, config->state_dir))
        try_files(checkup, config);
    try_kafka(checkup, config);
}

static int run_check(const struct cli_args *args)
{
    return checkup_run(args, &agent_table, try_everything);
}

const struct cli_command check_command = {
    .name = "check",
    .help = "Check the config, then try the state directory, the files and Kafka. Changes nothing.",
    .run = run_check,
    .options = CHECKUP_OPTIONS,
};

#include "agent/shipper.h"

#include "agent/control.h"
#include "agent/status.h"
#include "common/cli.h"
#include "common/clock.h"
#include "common/progress.h"
#include "common/service.h"
#include "common/table.h"

#include <malloc.h>
#include <poll.h>
#include <unistd.h>

#define HEARTBEAT_EVERY (5 * SECONDS)
#define GAUGES_EVERY (1 * SECONDS)
#define PROGRESS_EVERY 100
#define BURST_BLOCKS 64

GAUGE(files_followed, "logonce_agent_files", "Files being followed.");
GAUGE(files_unreadable, "logonce_agent_unreadable_files", "Files and directories that cannot be read.");
GAUGE(behind_bytes, "logonce_agent_behind_bytes", "Bytes written and not yet acknowledged.");
GAUGE(held_bytes, "logonce_agent_held_bytes",
      "Disk space of deleted files that are held open until delivered.");
COUNTER(reloads_refused, "logonce_agent_reload_failures_total", "Reloads that kept the old config.");

struct shipper {
    const struct shipment *shipment;
    struct agent_config *config;
    struct tracker *tracker;
    struct producer *producer;
    int signal_fd;
    int control_fd;
    bool started;
    bool reloaded;
    bool shows_progress;
    int64_t stop_by;
    int64_t report_at;
    struct progress progress;
    bool sent_since_report;
    size_t blocks_since_trim;
};

static void send_block(void *context, const char *topic, const struct block *block, void *ticket)
{
    struct shipper *shipper = context;
    shipper->sent_since_report = true;
    shipper->blocks_since_trim++;
    producer_add(shipper->producer, topic, block, ticket);
}

static void expect_topics(const struct shipper *shipper)
{
    VEC_FOREACH (source, &shipper->config->sources)
        producer_expect_topic(shipper->producer, source->topic);
}

static bool is_service(const struct shipper *shipper)
{
    return shipper->shipment->mode == TRACK_FOLLOW;
}

static bool shipper_open(struct shipper *shipper)
{
    const struct shipment *shipment = shipper->shipment;
    shipper->tracker =
        tracker_open(shipper->config, shipment->mode, (struct outlet){send_block, shipper}, clock_now());
    if (!shipper->tracker)
        return false;
    if (shipment->mode == TRACK_RESEND && !tracker_rewind(shipper->tracker, shipment->resend_path)) {
        log_error("cannot resend %s: the agent has shipped nothing from there; `logonce-agent status` lists "
                  "its files",
                  shipment->resend_path);
        return false;
    }
    if (shipment->mode != TRACK_RESEND) {
        shipper->control_fd = control_listen(shipper->config->state_dir);
        if (!metrics_configure(&shipper->config->metrics))
            return false;
    }
    shipper->producer = producer_open(&shipper->config->kafka, tracker_acknowledge, shipper->tracker);
    if (shipper->producer)
        expect_topics(shipper);
    return shipper->producer != NULL;
}

static void shipper_close(struct shipper *shipper)
{
    producer_close(shipper->producer);
    metrics_stop();
    if (shipper->control_fd >= 0)
        close(shipper->control_fd);
    tracker_close(shipper->tracker);
    conf_free(shipper->config);
}

/* Returns why not, or NULL once everything runs on the new config. */
static const char *adopt_config(struct shipper *shipper, struct agent_config *config)
{
    if (strcmp(config->state_dir, shipper->config->state_dir) != 0)
        return "a new state_dir takes a restart";
    if (strcmp(config->host_name, shipper->config->host_name) != 0)
        return "a new host name takes a restart";
    if (!metrics_configure(&config->metrics))
        return "the metrics listener cannot start";
    if (!producer_reconfigure(shipper->producer, &config->kafka))
        return metrics_configure(&shipper->config->metrics)
                   ? "the Kafka client cannot start"
                   : "the Kafka client and the metrics listener cannot start";
    tracker_reconfigure(shipper->tracker, config);
    log_configure(&config->log);
    conf_free(shipper->config);
    shipper->config = config;
    shipper->reloaded = true;
    expect_topics(shipper);
    return NULL;
}

static void reload(struct shipper *shipper)
{
    service_reloading();
    AUTO_BUF error = {0};
    struct agent_config *config = conf_load(&agent_table, shipper->shipment->config_path, &error);
    const char *refusal = config ? adopt_config(shipper, config) : buf_text(&error);
    if (refusal) {
        log_error("cannot reload, so the old config stays: %s", refusal);
        metric_add(&reloads_refused, 1);
        conf_free(config);
    } else {
        log_info("reloaded %s", shipper->shipment->config_path);
    }
    service_ready();
}

static void take_signals(struct shipper *shipper)
{
    struct service_requests requests = service_read_signals(shipper->signal_fd);
    if (requests.stop && shipper->stop_by == NEVER) {
        service_stopping();
        tracker_stop(shipper->tracker);
        shipper->stop_by = clock_now() + shipper->config->shutdown_timeout;
    }
    if (requests.reload && shipper->stop_by == NEVER && is_service(shipper))
        reload(shipper);
}

static int64_t describe_trouble(const struct shipper *shipper, struct buf *cause)
{
    int64_t lasted = producer_trouble(shipper->producer, cause);
    return lasted ? lasted : tracker_trouble(shipper->tracker, cause);
}

static void answer_control(void *context, enum control_request request, struct buf *answer)
{
    struct shipper *shipper = context;
    AUTO_BUF cause = {0};
    describe_trouble(shipper, &cause);
    if (request == CONTROL_SAVE)
        buf_add(answer, tracker_save(shipper->tracker) ? SPAN("saved") : SPAN("not saved"));
    else
        status_write(shipper->tracker, getpid(), buf_span(&cause), request == CONTROL_STATUS_JSON, answer);
}

/* Blocks and zstd contexts come and go constantly; fresh pages for each would cost more than the work. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 8 * MIB);
    mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

static void return_memory_when_quiet(struct shipper *shipper)
{
    if (!shipper->sent_since_report && shipper->blocks_since_trim >= BURST_BLOCKS) {
        malloc_trim(0);
        shipper->blocks_since_trim = 0;
    }
    shipper->sent_since_report = false;
}

static void report(struct shipper *shipper, int64_t now)
{
    return_memory_when_quiet(shipper);
    AUTO_BUF cause = {0};
    int64_t lasted = describe_trouble(shipper, &cause);
    metrics_report_health(shipper->started && producer_ready(shipper->producer), lasted, buf_span(&cause));
    service_alive();
    shipper->report_at = now + (shipper->shows_progress           ? PROGRESS_EVERY
                                : shipper->config->metrics.listen ? GAUGES_EVERY
                                                                  : HEARTBEAT_EVERY);
    if (!shipper->shows_progress && !shipper->config->metrics.listen)
        return;
    struct tally tally = tracker_tally(shipper->tracker);
    metric_set(&files_followed, tally.files);
    metric_set(&files_unreadable, tally.unreadable);
    metric_set(&behind_bytes, tally.behind_bytes);
    metric_set(&held_bytes, tally.held_bytes);
    if (shipper->shows_progress)
        progress_update(&shipper->progress, tally.bytes, tally.bytes + tally.behind_bytes);
}

static void announce_start(struct shipper *shipper)
{
    shipper->started = true;
    shipper->report_at = 0;
    if (!is_service(shipper))
        return;
    log_info("started: following %lld files of %zu sources", (long long)tracker_tally(shipper->tracker).files,
             shipper->config->sources.count);
    service_ready();
}

static void wait_for_work(struct shipper *shipper, int64_t due)
{
    struct pollfd waits[] = {{shipper->signal_fd, POLLIN, 0},
                             {shipper->control_fd, POLLIN, 0},
                             {producer_fd(shipper->producer), POLLIN, 0},
                             {tracker_fd(shipper->tracker), POLLIN, 0}};
    poll(waits, LENGTH_OF(waits), (int)MAX(due - clock_now(), 0));
    if (waits[0].revents)
        take_signals(shipper);
    if (waits[2].revents)
        producer_poll(shipper->producer, clock_now());
    if (waits[1].revents) {
        control_serve(shipper->control_fd, answer_control, shipper);
        malloc_trim(0); /* an answer lists every file */
    }
}

/* Returns false if a topic was refused. After a reload that only holds its source back. */
static bool run_loop(struct shipper *shipper)
{
    for (;;) {
        int64_t now = clock_now();
        if (producer_refused(shipper->producer) && !shipper->reloaded)
            return false;
        int64_t tracker_due = tracker_step(shipper->tracker, now);
        int64_t producer_due = producer_send(shipper->producer, clock_now());
        if (!shipper->started && tracker_started(shipper->tracker))
            announce_start(shipper);
        if (now >= shipper->report_at)
            report(shipper, now);
        if (tracker_finished(shipper->tracker) || now >= shipper->stop_by)
            return true;
        wait_for_work(shipper,
                      MIN(MIN(producer_due, tracker_due), MIN(shipper->report_at, shipper->stop_by)));
    }
}

/* Returns whether everything that was asked for was delivered. */
static bool print_summary(struct shipper *shipper, int64_t took)
{
    struct tally tally = tracker_tally(shipper->tracker);
    progress_end(&shipper->progress);
    struct report *report = report_new(shipper->shipment->summary_as_json);
    report_fact(report, "events_shipped");
    report_number(report, tally.events);
    report_fact(report, "bytes_shipped");
    report_size(report, tally.bytes);
    bool is_resend = shipper->shipment->mode == TRACK_RESEND;
    if (is_resend) {
        report_fact(report, "bytes_no_longer_on_disk");
        report_size(report, tally.behind_bytes);
    } else {
        const char *const names[] = {"files", "passed_over", "unreadable", "bytes_lost"};
        const int64_t values[] = {tally.files, tally.passed_over, tally.unreadable, tally.lost_bytes};
        for (size_t i = 0; i < LENGTH_OF(names); i++) {
            report_fact(report, names[i]);
            report_number(report, values[i]);
        }
    }
    report_fact(report, "took");
    report_duration(report, took);
    report_print(report);
    return shipper->stop_by == NEVER && (is_resend ? !tally.behind_bytes : !tally.unreadable);
}

int shipper_run(const struct shipment *shipment)
{
    int64_t began = clock_now();
    keep_freed_memory();
    CLEANUP(shipper_close)
    struct shipper shipper = {
        .shipment = shipment,
        .signal_fd = service_catch_signals(),
        .config = conf_load_or_explain(&agent_table, shipment->config_path),
        .control_fd = -1,
        .stop_by = NEVER,
        .shows_progress = shipment->mode != TRACK_FOLLOW && isatty(STDERR_FILENO),
        .progress.label = "Shipping",
    };
    if (!shipper.config)
        return EXIT_USAGE;
    log_configure(&shipper.config->log);
    if (shipment->mode == TRACK_RESEND)
        control_ask(shipper.config->state_dir, CONTROL_SAVE, NULL);
    if (!shipper_open(&shipper))
        return EXIT_FAILURE;
    bool ran = run_loop(&shipper);
    bool saved = tracker_save(shipper.tracker);
    if (ran && !is_service(&shipper))
        ran = print_summary(&shipper, clock_now() - began);
    else if (ran && tracker_finished(shipper.tracker))
        log_info("stopped");
    else if (ran)
        log_warn(
            "stopped before Kafka had acknowledged everything; the next start sends the rest from the files");
    return ran && saved ? EXIT_SUCCESS : EXIT_FAILURE;
}

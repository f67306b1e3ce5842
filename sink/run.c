#include "sink/run.h"

#include "common/clock.h"
#include "common/progress.h"
#include "common/service.h"
#include "common/table.h"
#include "common/timestamp.h"
#include "conf/value.h"
#include "sink/health.h"
#include "sink/stats.h"

#include <unistd.h>

struct sink {
    const char *config_path;
    struct sink_config *config;
    struct consumer_plan plan;
    struct consumer *consumer;
    int signal_fd;
};

/* A Redis that is merely down is waited for. */
static bool redis_is_supported(const struct sink_config *config, struct buf *error)
{
    struct redis redis = {.config = &config->redis};
    if (!redis_connect(&redis) && redis.is_cluster)
        buf_add(error, span_of(redis.error));
    redis_close(&redis);
    return !redis.is_cluster;
}

static bool start_consumer(struct sink *sink, const struct sink_config *config)
{
    AUTO_BUF error = {0};
    sink->consumer = redis_is_supported(config, &error) ? consumer_start(config, sink->plan, &error) : NULL;
    if (!sink->consumer)
        log_error("%s", buf_text(&error));
    return sink->consumer;
}

/* Everything starts afresh, as after a clean stop, which also picks up renewed certificates. */
static void reload(struct sink *sink)
{
    AUTO_BUF error = {0};
    struct sink_config *config = conf_load(&sink_table, sink->config_path, &error);
    if (!config || !metrics_configure(&config->metrics)) {
        log_error("cannot reload, and keeping the old config: %s", config ? "see above" : buf_text(&error));
        conf_free(config);
        return;
    }
    consumer_stop(sink->consumer);
    service_alive();
    if (start_consumer(sink, config)) {
        conf_free(sink->config);
        sink->config = config;
        log_configure(&config->log);
        log_info("reloaded %s", sink->config_path);
        return;
    }
    log_error("cannot reload, and keeping the old config");
    conf_free(config);
    if (metrics_configure(&sink->config->metrics))
        start_consumer(sink, sink->config);
}

/* Returns whether the run came to its end, or was told to stop and has none. */
static bool serve(struct sink *sink)
{
    struct progress bar = {.label = "Indexing", .unit = "records"};
    bool follows = sink->plan.mode == CONSUME_FOLLOW;
    struct service_requests requests = {0};
    while (sink->consumer && !requests.stop && !consumer_is_finished(sink->consumer)) {
        bool signalled = consumer_work(sink->consumer, sink->signal_fd);
        requests = signalled ? service_read_signals(sink->signal_fd) : (struct service_requests){0};
        service_alive();
        if (!follows) {
            int64_t done, total;
            health_progress(sink->consumer, &done, &total);
            progress_update(&bar, done, total);
        }
        if (requests.reload && follows && !requests.stop) {
            service_reloading();
            reload(sink);
            service_ready();
        } else if (sink->consumer->link.fatal) {
            consumer_stop(sink->consumer);
            sleep(1);
            start_consumer(sink, sink->config);
        }
    }
    progress_end(&bar);
    return sink->consumer && (follows || consumer_is_finished(sink->consumer));
}

static void print_summary(bool as_json, int64_t took)
{
    static const struct {
        const char *name;
        enum statistic stat;
    } facts[] = {
        {"records", STAT_RECORDS},           {"duplicate_records", STAT_DUPLICATE},
        {"records_in_doubt", STAT_IN_DOUBT}, {"records_lost_in_kafka", STAT_LOST_RECORDS},
        {"documents_indexed", STAT_INDEXED}, {"indexed_as_plain_text", STAT_PLAIN_TEXT},
        {"already_present", STAT_PRESENT},   {"dead_letters", STAT_DEAD_LETTERS},
    };
    struct report *report = report_new(as_json);
    for (size_t i = 0; i < LENGTH_OF(facts); i++) {
        report_fact(report, facts[i].name);
        report_number(report, stat_value(facts[i].stat));
    }
    report_fact(report, "took");
    report_duration(report, took);
    report_print(report);
}

static int run_plan(const struct cli_args *args, struct consumer_plan plan)
{
    struct sink sink = {.config_path = args->config_path,
                        .config = conf_load_or_explain(&sink_table, args->config_path),
                        .plan = plan};
    if (!sink.config)
        return EXIT_USAGE;
    int64_t began_at = clock_now();
    log_configure(&sink.config->log);
    stats_start();
    sink.signal_fd = service_catch_signals();
    /* A replay runs beside the sink, which has the port. */
    bool started = (plan.mode >= CONSUME_REPLAY || metrics_configure(&sink.config->metrics)) &&
                   start_consumer(&sink, sink.config);
    if (started)
        service_ready();
    bool succeeded = started && serve(&sink);
    service_stopping();
    if (sink.consumer)
        consumer_stop(sink.consumer);
    metrics_stop();
    if (started && plan.mode != CONSUME_FOLLOW)
        print_summary(cli_flag(args, "json"), clock_now() - began_at);
    conf_free(sink.config);
    bool still_refused = plan.mode == CONSUME_DEAD_LETTERS && stat_value(STAT_DEAD_LETTERS);
    if (still_refused)
        log_error("%" PRId64 " dead letters still cannot be indexed", stat_value(STAT_DEAD_LETTERS));
    return succeeded && !still_refused ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(const struct cli_args *args)
{
    return run_plan(args,
                    (struct consumer_plan){.mode = cli_flag(args, "once") ? CONSUME_ONCE : CONSUME_FOLLOW});
}

const struct cli_command run_command = {
    .name = "",
    .help = "Index what the topics hold, until SIGTERM. SIGHUP reloads the config.",
    .run = run,
    .options = {{"once", NULL, "Index what the topics hold now, print a summary and exit."},
                {"json", NULL, "Print the summary as JSON."}}};

bool read_moment(const struct cli_args *args, const char *option, int64_t *time_ms)
{
    const char *text = cli_value(args, option);
    int64_t age, time_ns = 0;
    if (text && parse_duration(text, &age)) {
        *time_ms = clock_wall_ns() / NS_PER_MS - age;
        return true;
    }
    if (text && !timestamp_parse(span_of(text), &time_ns)) {
        cli_refuse(args, "--%s takes a duration such as 1h, or a time such as 2027-01-02T14:00:00Z", option);
        return false;
    }
    *time_ms = time_ns / NS_PER_MS;
    return true;
}

static int replay(const struct cli_args *args)
{
    struct consumer_plan plan = {.mode =
                                     cli_flag(args, "dead-letters") ? CONSUME_DEAD_LETTERS : CONSUME_REPLAY};
    if (plan.mode == CONSUME_REPLAY && !cli_value(args, "since"))
        return cli_refuse(args, "give --since or --dead-letters");
    return read_moment(args, "since", &plan.since_ms) ? run_plan(args, plan) : EXIT_USAGE;
}

const struct cli_command replay_command = {
    .name = "replay",
    .help = "Read Kafka again and index what is missing. Running sinks are left alone.",
    .run = replay,
    .options = {{"since", "WHEN", "Start at the records sent this long ago (1h), or at this time."},
                {"dead-letters", NULL, "Try the dead letters again. Exit with 1 if any is still refused."},
                {"json", NULL, "Print the summary as JSON."}}};

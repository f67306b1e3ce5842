#include "sink/health.h"

#include "common/clock.h"
#include "common/table.h"
#include "sink/stats.h"
#include "sink/watch.h"

#include <unistd.h>

#define SILENCE_IS_TROUBLE (30 * SECONDS)

GAUGE(lag, "logonce_sink_lag_records", "Records of this sink's partitions that are not finished.", "topic",
      "partition");
GAUGE(held, "logonce_sink_held_seconds", "How long a topic has been held; 0 while it flows.", "topic");

static int64_t started_at;

__attribute__((constructor)) static void note_start(void)
{
    started_at = clock_now();
}

bool health_in_flight(const struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->assignment.topic_count; i++)
        if (consumer->assignment.weights[i])
            return true;
    return false;
}

/* Keeps the cause of the trouble that has lasted longest. */
static void weigh(const struct trouble *trouble, int64_t *longest, struct buf *cause)
{
    AUTO_BUF text = {0};
    int64_t lasted = trouble_describe(trouble, &text);
    if (lasted > *longest) {
        *longest = lasted;
        cause->len = 0;
        buf_add(cause, buf_span(&text));
    }
}

static int64_t describe_trouble(const struct consumer *consumer, struct buf *cause)
{
    int64_t lasted = 0;
    for (size_t i = 0; i < consumer->assignment.topic_count; i++)
        weigh(lanes_trouble(consumer->lanes, i), &lasted, cause);
    weigh(&consumer->link.trouble, &lasted, cause);
    weigh(&consumer->trouble, &lasted, cause);
    weigh(&consumer->assignment.commit_trouble, &lasted, cause);
    weigh(watch_trouble(consumer->watch), &lasted, cause);
    int64_t silence = clock_now() - consumer->moved_at;
    if (lasted || silence < SILENCE_IS_TROUBLE)
        return lasted;
    buf_add(cause, SPAN("waiting for Elasticsearch to answer"));
    return silence;
}

static void report_offset(struct report *report, int64_t offset)
{
    if (offset < 0)
        report_none(report);
    else
        report_number(report, offset);
}

static void report_cause(struct report *report, const struct buf *cause)
{
    if (cause->len)
        report_text(report, buf_span(cause));
    else
        report_none(report);
}

static void report_partition(struct report *report, const struct consumer *consumer,
                             const struct partition *partition)
{
    int64_t position = partition_position(partition);
    int64_t high = partition_high(&consumer->assignment, partition);
    int64_t behind = position < 0 || high < 0 ? NO_OFFSET : MAX(high - position, 0);
    char number[16];
    snprintf(number, sizeof number, "%" PRId32, partition->number);
    series_set(metric_series(&lag, partition->topic->name, number), MAX(behind, 0));

    AUTO_BUF cause = {0};
    trouble_describe(lanes_trouble(consumer->lanes, partition->topic_number), &cause);
    report_text(report, span_of(partition->topic->name));
    report_number(report, partition->number);
    report_offset(report, position);
    report_offset(report, high);
    report_offset(report, behind);
    report_bool(report, consumer->assignment.topics[partition->topic_number].paused);
    report_cause(report, &cause);
}

static void report_sink(struct report *report, int64_t lasted, const struct buf *cause)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    report_fact(report, "host");
    report_text(report, span_of(host));
    report_fact(report, "pid");
    report_number(report, getpid());
    report_fact(report, "version");
    report_text(report, SPAN(LOGONCE_VERSION));
    report_fact(report, "uptime");
    report_duration(report, clock_now() - started_at);
    report_fact(report, "holding");
    report_cause(report, cause);
    report_fact(report, "held_for");
    if (lasted)
        report_duration(report, lasted);
    else
        report_none(report);
    report_table(report, "counts", COLUMNS("name", "value"));
    for (enum statistic stat = 0; stat < STAT_COUNT; stat++) {
        report_text(report, span_of(stat_name(stat)));
        report_number(report, stat_value(stat));
    }
}

static void set_held_gauges(const struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->assignment.topic_count; i++) {
        AUTO_BUF cause = {0};
        series_set(metric_series(&held, consumer->assignment.topics[i].config->name, NULL),
                   trouble_describe(lanes_trouble(consumer->lanes, i), &cause));
    }
}

struct buf health_publish(struct consumer *consumer)
{
    AUTO_BUF cause = {0};
    int64_t lasted = describe_trouble(consumer, &cause);
    metrics_report_health(consumer->has_heard, lasted, buf_span(&cause));
    set_held_gauges(consumer);

    struct report *report = report_new(true);
    report_sink(report, lasted, &cause);
    report_table(report, "partitions",
                 COLUMNS("topic", "partition", "position", "end", "lag", "paused", "holding"));
    VEC_FOREACH (partition, &consumer->assignment.partitions)
        report_partition(report, consumer, *partition);
    struct buf state = {0};
    report_finish(report, &state);
    return state;
}

void health_forget_partitions(void)
{
    metric_hide_series(&lag);
    metric_hide_series(&held);
}

void health_progress(const struct consumer *consumer, int64_t *done, int64_t *total)
{
    *done = *total = 0;
    VEC_FOREACH (item, &consumer->assignment.partitions) {
        const struct partition *partition = *item;
        if (partition->end == NO_OFFSET)
            continue;
        *done += partition_position(partition) - partition->first;
        *total += partition->end - partition->first;
    }
}

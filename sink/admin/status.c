/* `logonce-sink status`: the group's lag as Kafka has it, and what each running sink says of itself. */
#include "common/clock.h"
#include "common/json.h"
#include "common/table.h"
#include "sink/admin/admin.h"
#include "sink/presence.h"

struct partition_offsets {
    const char *topic;
    int32_t number;
    int64_t committed; /* negative if there is no commit */
    int64_t first;
    int64_t end;
};

struct status {
    const struct sink_config *config;
    struct report *report;
    VEC(struct partition_offsets) partitions;
    int64_t dead_letters;
    redisReply *sinks; /* NULL if Redis cannot say */
    VEC(char *) problems;
    bool incomplete;
};

static void fail(struct status *status, const char *cause)
{
    VEC_PUSH(&status->problems, xstrdup(cause));
    status->incomplete = true;
}

static rd_kafka_topic_partition_list_t *partitions_at(const char *topic, int count, int64_t offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(count);
    for (int number = 0; number < count; number++)
        rd_kafka_topic_partition_list_add(list, topic, number)->offset = offset;
    return list;
}

static void ask_about_topic(struct status *status, rd_kafka_t *client, const char *topic, int count)
{
    rd_kafka_topic_partition_list_t *committed = partitions_at(topic, count, RD_KAFKA_OFFSET_INVALID);
    rd_kafka_topic_partition_list_t *first = partitions_at(topic, count, RD_KAFKA_OFFSET_BEGINNING);
    rd_kafka_topic_partition_list_t *end = partitions_at(topic, count, RD_KAFKA_OFFSET_END);
    rd_kafka_resp_err_t error = rd_kafka_committed(client, committed, KAFKA_COMMAND_PATIENCE);
    error = error ? error : rd_kafka_offsets_for_times(client, first, KAFKA_COMMAND_PATIENCE);
    error = error ? error : rd_kafka_offsets_for_times(client, end, KAFKA_COMMAND_PATIENCE);
    for (int i = 0; i < count && !error; i++) {
        struct partition_offsets offsets = {topic, i, committed->elems[i].offset, first->elems[i].offset,
                                            end->elems[i].offset};
        if ((error = first->elems[i].err ? first->elems[i].err : end->elems[i].err))
            break;
        if (topic == status->config->kafka.dead_letter_topic)
            status->dead_letters += offsets.end - offsets.first;
        else
            VEC_PUSH(&status->partitions, offsets);
    }
    if (error) {
        AUTO_FREE char *cause =
            xasprintf("cannot read the offsets of topic %s: %s", topic, rd_kafka_err2str(error));
        fail(status, cause);
    }
    rd_kafka_topic_partition_list_destroy(committed);
    rd_kafka_topic_partition_list_destroy(first);
    rd_kafka_topic_partition_list_destroy(end);
}

/* Returns whether the answer is whole. */
static bool ask_kafka(struct status *status)
{
    const struct sink_kafka_config *kafka = &status->config->kafka;
    struct kafka_link link = {0};
    AUTO_BUF cause = {0};
    rd_kafka_t *client = group_observer_open(kafka, &link, &cause);
    if (!client)
        fail(status, buf_text(&cause));
    for (size_t i = 0; !status->incomplete && i <= kafka->topics.count; i++) {
        const char *topic = i < kafka->topics.count ? kafka->topics.items[i].name : kafka->dead_letter_topic;
        int count = kafka_topic_partitions(client, topic);
        if (count)
            ask_about_topic(status, client, topic, count);
        else if (i < kafka->topics.count)
            VEC_PUSH(&status->problems,
                     xasprintf("topic %s does not exist, or this user may not see it", topic));
    }
    group_observer_close(client);
    return !status->incomplete;
}

static void ask_redis(struct status *status)
{
    CLEANUP(redis_close) struct redis redis = {.config = &status->config->redis};
    status->sinks = presence_list(&redis, status->config->kafka.group);
    if (!status->sinks)
        fail(status, redis.error);
}

static size_t sink_count(const struct status *status)
{
    return status->sinks ? status->sinks->elements : 0;
}

static struct json_value member(struct span object, const char *name)
{
    struct json_value value;
    return json_find(object, span_of(name), &value) ? value
                                                    : (struct json_value){SPAN("null"), JSON_NULL, false};
}

static int64_t number_of(struct json_value value, double scale)
{
    return value.type == JSON_NUMBER ? (int64_t)(strtod(value.raw.data, NULL) * scale) : 0;
}

static bool is_text(struct json_value value, const char *text)
{
    return value.type == JSON_STRING && span_equal(json_inside(&value), span_of(text));
}

static void report_string(struct report *report, struct json_value value)
{
    if (value.type != JSON_STRING) {
        report_none(report);
        return;
    }
    AUTO_BUF text = {0};
    json_unescape(&text, &value);
    report_text(report, buf_span(&text));
}

static void report_name(struct report *report, struct span sink)
{
    struct json_value host = member(sink, "host");
    AUTO_BUF name = {0};
    if (host.type == JSON_STRING)
        json_unescape(&name, &host);
    report_printf(report, "%s:%lld", buf_text(&name), (long long)number_of(member(sink, "pid"), 1));
}

static void report_sinks(const struct status *status)
{
    struct report *report = status->report;
    report_table(report, "sinks", COLUMNS("sink", "version", "uptime", "held_for", "held_by"));
    for (size_t i = 0; i < sink_count(status); i++) {
        struct span sink = redis_text(status->sinks->element[i]);
        report_name(report, sink);
        report_string(report, member(sink, "version"));
        report_duration(report, number_of(member(sink, "uptime"), SECONDS));
        report_duration(report, number_of(member(sink, "held_for"), SECONDS));
        report_string(report, member(sink, "holding"));
    }
    report_table(report, "counts", COLUMNS("sink", "since_start", "count"));
    for (size_t i = 0; i < sink_count(status); i++) {
        struct span sink = redis_text(status->sinks->element[i]);
        struct json_reader reader = json_elements(member(sink, "counts").raw);
        for (struct json_value count; json_next_element(&reader, &count);) {
            report_name(report, sink);
            report_string(report, member(count.raw, "name"));
            report_number(report, number_of(member(count.raw, "value"), 1));
        }
    }
}

static void report_owner(const struct status *status, const struct partition_offsets *partition)
{
    for (size_t i = 0; i < sink_count(status); i++) {
        struct span sink = redis_text(status->sinks->element[i]);
        struct json_reader reader = json_elements(member(sink, "partitions").raw);
        for (struct json_value held; json_next_element(&reader, &held);) {
            if (is_text(member(held.raw, "topic"), partition->topic) &&
                number_of(member(held.raw, "partition"), 1) == partition->number) {
                report_name(status->report, sink);
                report_string(status->report, member(held.raw, "holding"));
                return;
            }
        }
    }
    report_none(status->report);
    report_none(status->report);
}

/* A commit outside what Kafka holds sends the sink to the oldest record. */
static int64_t lag_of(const struct partition_offsets *partition)
{
    bool resumes = partition->committed >= partition->first && partition->committed <= partition->end;
    return partition->end - (resumes ? partition->committed : partition->first);
}

static void report_partitions(const struct status *status)
{
    struct report *report = status->report;
    report_table(report, "partitions",
                 COLUMNS("topic", "partition", "committed", "end", "lag", "sink", "held_by"));
    VEC_FOREACH (partition, &status->partitions) {
        report_text(report, span_of(partition->topic));
        report_number(report, partition->number);
        if (partition->committed >= 0)
            report_number(report, partition->committed);
        else
            report_none(report);
        report_number(report, partition->end);
        report_number(report, lag_of(partition));
        report_owner(status, partition);
    }
}

static void report_count(struct report *report, const char *name, bool known, int64_t count)
{
    report_fact(report, name);
    if (known)
        report_number(report, count);
    else
        report_none(report);
}

static void report_summary(const struct status *status, bool kafka_answered)
{
    int64_t lag = 0;
    VEC_FOREACH (partition, &status->partitions)
        lag += lag_of(partition);
    report_fact(status->report, "group");
    report_text(status->report, span_of(status->config->kafka.group));
    report_count(status->report, "sinks_running", status->sinks, (int64_t)sink_count(status));
    report_count(status->report, "lag_records", kafka_answered, lag);
    report_count(status->report, "dead_letters", kafka_answered, status->dead_letters);
}

static int run_status(const struct cli_args *args)
{
    struct sink_config *config = conf_load_or_explain(&sink_table, args->config_path);
    if (!config)
        return EXIT_USAGE;
    struct status status = {.config = config, .report = report_new(cli_flag(args, "json"))};
    bool kafka_answered = ask_kafka(&status);
    ask_redis(&status);
    report_summary(&status, kafka_answered);
    report_sinks(&status);
    report_partitions(&status);
    report_table(status.report, "problems", COLUMNS("problem"));
    VEC_FOREACH (problem, &status.problems) {
        report_text(status.report, span_of(*problem));
        free(*problem);
    }
    report_print(status.report);
    VEC_FREE(&status.problems);
    VEC_FREE(&status.partitions);
    redis_reply_free(&status.sinks);
    conf_free(config);
    return status.incomplete ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct cli_command status_command = {
    .name = "status",
    .help = "Show the lag of each partition, and each running sink's counts and what holds it.",
    .run = run_status,
    .options = {{"json", NULL, "Print JSON."}},
};

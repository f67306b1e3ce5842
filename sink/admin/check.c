/* `logonce-sink check`, and its trials of Kafka. */
#include "common/clock.h"
#include "sink/admin/admin.h"

#define NO_SUCH_PARTITION 2000000000

static rd_kafka_resp_err_t commit_outcome(rd_kafka_event_t *event)
{
    const rd_kafka_topic_partition_list_t *offsets = rd_kafka_event_topic_partition_list(event);
    return offsets && offsets->cnt && offsets->elems[0].err ? offsets->elems[0].err
                                                            : rd_kafka_event_error(event);
}

/* A broker looks at Read on the group, then Read on the topic, and only then at the partition. So a commit
 * for a partition that cannot exist tries both, and disturbs no running sink. */
static rd_kafka_resp_err_t commit_nothing(rd_kafka_t *client, const char *topic)
{
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(offsets, topic, NO_SUCH_PARTITION)->offset = 0;
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(client);
    rd_kafka_resp_err_t error = rd_kafka_commit_queue(client, offsets, queue, NULL, NULL);
    for (int64_t deadline = clock_now() + KAFKA_COMMAND_PATIENCE; !error;) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(queue, (int)MAX(deadline - clock_now(), 0));
        if (!event)
            error = RD_KAFKA_RESP_ERR__TIMED_OUT;
        else if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_OFFSET_COMMIT)
            error = commit_outcome(event) ? commit_outcome(event) : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
        else if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
            error = RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
        rd_kafka_event_destroy(event);
    }
    rd_kafka_queue_destroy(queue);
    rd_kafka_topic_partition_list_destroy(offsets);
    return error;
}

/* Returns false if the group is at fault, which other topics would only repeat. */
static bool try_reading(struct checkup *checkup, rd_kafka_t *client, const char *group, const char *topic)
{
    AUTO_FREE char *subject = xasprintf("topic %s", topic);
    AUTO_FREE char *group_subject = xasprintf("group %s", group);
    rd_kafka_resp_err_t error = commit_nothing(client, topic);
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        checkup_add(checkup, FINDING_OK, subject, "this user may read it as group %s", group);
        return true;
    }
    if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
        checkup_add(checkup, FINDING_FAILED, subject, "this user may not read it; grant Read on it");
        return true;
    }
    if (error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
        checkup_add(checkup, FINDING_FAILED, group_subject, "this user may not use it; grant Read on it");
    else
        checkup_add(checkup, FINDING_FAILED, group_subject,
                    "cannot commit offsets: %s; is the topic __consumer_offsets available?",
                    rd_kafka_err2str(error));
    return false;
}

static void check_kafka(struct checkup *checkup, const struct sink_kafka_config *config)
{
    CLEANUP(kafka_trial_close) struct kafka_trial trial;
    if (!kafka_trial_open(&trial, checkup, &config->client))
        return;
    struct kafka_link link = {0};
    AUTO_BUF error = {0};
    rd_kafka_t *observer = group_observer_open(config, &link, &error);
    if (!observer)
        checkup_add(checkup, FINDING_FAILED, "kafka", "%s", buf_text(&error));
    bool group_works = observer;
    VEC_FOREACH (topic, &config->topics) {
        kafka_trial_topic(&trial, topic->name, TOPIC_FOR_READING);
        group_works = group_works && try_reading(checkup, observer, config->group, topic->name);
    }
    group_observer_close(observer);
    kafka_trial_topic(&trial, config->dead_letter_topic, TOPIC_FOR_WRITING);
}

static void try_servers(struct checkup *checkup, const void *loaded)
{
    const struct sink_config *config = loaded;
    check_kafka(checkup, &config->kafka);
    check_redis(checkup, config);
    check_search(checkup, config);
}

static int run_check(const struct cli_args *args)
{
    return checkup_run(args, &sink_table, try_servers);
}

const struct cli_command check_command = {
    .name = "check",
    .help =
        "Check the config, then try Kafka, Redis and Elasticsearch, and each permission that the sink needs.",
    .run = run_check,
    .options = CHECKUP_OPTIONS,
};

/* Describing and creating topics. */
#include "common/kafka.h"

#include <stdio.h>

static rd_kafka_AdminOptions_t *options_new(rd_kafka_t *client, rd_kafka_admin_op_t operation,
                                            int64_t timeout, void *opaque)
{
    char error[128];
    rd_kafka_AdminOptions_t *options = rd_kafka_AdminOptions_new(client, operation);
    rd_kafka_AdminOptions_set_request_timeout(options, (int)timeout, error, sizeof error);
    if (operation == RD_KAFKA_ADMIN_OP_CREATETOPICS)
        rd_kafka_AdminOptions_set_operation_timeout(options, (int)timeout / 2, error, sizeof error);
    rd_kafka_AdminOptions_set_opaque(options, opaque);
    return options;
}

void kafka_topic_ask_describe(rd_kafka_t *client, const char *topic, int64_t timeout, rd_kafka_queue_t *queue,
                              void *opaque)
{
    rd_kafka_ConfigResource_t *resource =
        allocated(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic));
    rd_kafka_AdminOptions_t *options =
        options_new(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, timeout, opaque);
    rd_kafka_DescribeConfigs(client, &resource, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy(resource);
}

void kafka_topic_ask_create(rd_kafka_t *client, const struct kafka_topic_plan *plan, int64_t timeout,
                            rd_kafka_queue_t *queue, void *opaque)
{
    char error[128];
    rd_kafka_NewTopic_t *topic =
        allocated(rd_kafka_NewTopic_new(plan->name, plan->partitions, -1, error, sizeof error));
    rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "delete");
    for (const struct conf_pair *setting = plan->settings; setting && setting->name; setting++)
        rd_kafka_NewTopic_set_config(topic, setting->name, setting->value);
    rd_kafka_AdminOptions_t *options = options_new(client, RD_KAFKA_ADMIN_OP_CREATETOPICS, timeout, opaque);
    rd_kafka_AdminOptions_set_validate_only(options, plan->only_try, error, sizeof error);
    rd_kafka_CreateTopics(client, &topic, 1, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(topic);
}

static struct kafka_topic_facts facts_from_error(rd_kafka_resp_err_t error, const char *detail)
{
    struct kafka_topic_facts facts = {.error = error};
    if (error)
        snprintf(facts.detail, sizeof facts.detail, "%s",
                 detail && *detail ? detail : rd_kafka_err2str(error));
    return facts;
}

static struct kafka_topic_facts read_description(const rd_kafka_ConfigResource_t *resource)
{
    struct kafka_topic_facts facts = facts_from_error(rd_kafka_ConfigResource_error(resource),
                                                      rd_kafka_ConfigResource_error_string(resource));
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = span_of(rd_kafka_ConfigEntry_value(entries[i])).data;
        if (strcmp(name, "cleanup.policy") == 0)
            facts.compacted = strstr(value, "compact") != NULL;
        else if (strcmp(name, "max.message.bytes") == 0)
            facts.batch_bytes_max = strtoll(value, NULL, 10);
        else if (strcmp(name, "retention.ms") == 0)
            facts.retention = strtoll(value, NULL, 10);
    }
    return facts;
}

struct kafka_topic_facts kafka_topic_answer(rd_kafka_event_t *event)
{
    if (rd_kafka_event_error(event))
        return facts_from_error(rd_kafka_event_error(event), rd_kafka_event_error_string(event));
    size_t count = 0;
    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DESCRIBECONFIGS_RESULT) {
        const rd_kafka_ConfigResource_t **resources =
            rd_kafka_DescribeConfigs_result_resources(event, &count);
        if (count)
            return read_description(resources[0]);
    } else {
        const rd_kafka_topic_result_t **topics = rd_kafka_CreateTopics_result_topics(event, &count);
        if (count)
            return facts_from_error(rd_kafka_topic_result_error(topics[0]),
                                    rd_kafka_topic_result_error_string(topics[0]));
    }
    return facts_from_error(RD_KAFKA_RESP_ERR__BAD_MSG, "the broker's answer names no topic");
}

/* Takes the queue. */
static struct kafka_topic_facts await_answer(rd_kafka_queue_t *queue)
{
    rd_kafka_event_t *event = NULL;
    while (!event)
        event = rd_kafka_queue_poll(queue, -1);
    struct kafka_topic_facts facts = kafka_topic_answer(event);
    rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return facts;
}

struct kafka_topic_facts kafka_topic_describe(rd_kafka_t *client, const char *topic, int64_t timeout)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    kafka_topic_ask_describe(client, topic, timeout, queue, NULL);
    return await_answer(queue);
}

struct kafka_topic_facts kafka_topic_create(rd_kafka_t *client, const struct kafka_topic_plan *plan,
                                            int64_t timeout)
{
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client);
    kafka_topic_ask_create(client, plan, timeout, queue, NULL);
    return await_answer(queue);
}

int kafka_topic_partitions(rd_kafka_t *client, const char *topic)
{
    /* Asking for one topic by name could create it. */
    const struct rd_kafka_metadata *metadata;
    if (rd_kafka_metadata(client, 1, NULL, &metadata, KAFKA_COMMAND_PATIENCE))
        return 0;
    int partitions = 0;
    for (int i = 0; i < metadata->topic_cnt; i++)
        if (strcmp(metadata->topics[i].topic, topic) == 0)
            partitions = metadata->topics[i].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    return partitions;
}

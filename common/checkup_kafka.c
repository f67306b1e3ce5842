/* Trying Kafka's brokers, topics and permissions, changing nothing. */
#include "common/checkup.h"
#include "common/clock.h"
#include "common/table.h"

#define BATCH_BYTES_WANTED (512 * KIB)

static void on_probe_report(UNUSED rd_kafka_t *client, const rd_kafka_message_t *record, void *opaque)
{
    struct kafka_trial *trial = ((struct kafka_link *)opaque)->owner;
    trial->delivery = record->err;
    trial->delivered = true;
}

bool kafka_trial_open(struct kafka_trial *trial, struct checkup *checkup, const struct kafka_config *config)
{
    static const struct conf_pair settings[] = {
        {"enable.idempotence", "false"}, {"acks", "2"}, {"message.timeout.ms", "15000"}, {0}};
    *trial = (struct kafka_trial){.checkup = checkup, .link = {.owner = trial, .silent = true}};
    rd_kafka_conf_t *conf = kafka_conf_new(config, RD_KAFKA_PRODUCER, settings, &trial->link);
    rd_kafka_conf_set_dr_msg_cb(conf, on_probe_report);
    AUTO_BUF error = {0};
    trial->client = kafka_client_new(RD_KAFKA_PRODUCER, conf, &error);
    int brokers = trial->client ? kafka_await_brokers(trial->client, KAFKA_COMMAND_PATIENCE, &error) : 0;
    if (brokers)
        checkup_add(checkup, FINDING_OK, "kafka", "%d broker%s, through librdkafka %s", brokers,
                    brokers == 1 ? "" : "s", rd_kafka_version_str());
    else
        checkup_add(checkup, FINDING_FAILED, "kafka", "%s", buf_text(&error));
    if (config->tls.enabled && !config->tls.files.verify)
        checkup_add(checkup, FINDING_WARNING, "kafka",
                    "certificates are not checked; remove kafka.tls.verify");
    return brokers > 0;
}

void kafka_trial_close(struct kafka_trial *trial)
{
    if (trial->client)
        rd_kafka_destroy(trial->client);
}

/* A broker looks at permission first, and then refuses acks=2 outright. So this tries the one and stores
 * nothing. */
static void try_writing(struct kafka_trial *trial, const char *topic, const char *subject)
{
    trial->delivered = false;
    trial->delivery = rd_kafka_producev(trial->client, RD_KAFKA_V_TOPIC(topic), RD_KAFKA_V_END);
    while (!trial->delivery && !trial->delivered)
        rd_kafka_poll(trial->client, SECONDS);
    rd_kafka_resp_err_t error = trial->delivery;
    AUTO_BUF cause = {0};
    if (!error || error == RD_KAFKA_RESP_ERR_INVALID_REQUIRED_ACKS)
        checkup_add(trial->checkup, FINDING_OK, subject, "this user may write to it");
    else if (error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        checkup_add(trial->checkup, FINDING_FAILED, subject,
                    "this user may not write to it; grant Write on it");
    else
        checkup_add(trial->checkup, FINDING_FAILED, subject, "cannot write to it: %s",
                    trouble_describe(&trial->link.trouble, &cause) ? buf_text(&cause)
                                                                   : rd_kafka_err2str(error));
}

static void judge_settings(struct checkup *checkup, const char *subject,
                           const struct kafka_topic_facts *facts, enum topic_use use)
{
    AUTO_BUF retention = {0};
    if (facts->retention < 0)
        buf_add(&retention, SPAN("ever"));
    else
        buf_add_duration(&retention, facts->retention);
    /* Another producer's topic may be compacted on purpose. */
    if (facts->compacted)
        checkup_add(checkup, use == TOPIC_FOR_WRITING ? FINDING_FAILED : FINDING_WARNING, subject,
                    KAFKA_COMPACTION_ADVICE);
    else
        checkup_add(checkup, FINDING_OK, subject, "it is not compacted, and keeps records for %s",
                    buf_text(&retention));
    if (use == TOPIC_FOR_WRITING && facts->batch_bytes_max < BATCH_BYTES_WANTED)
        checkup_add(checkup, FINDING_WARNING, subject,
                    "its max.message.bytes is %lld, so long events may be cut; raise it to 1048588",
                    (long long)facts->batch_bytes_max);
}

/* Returns true if the topic turns out to exist. */
static bool try_creating(struct kafka_trial *trial, const char *topic, const char *subject,
                         enum topic_use use)
{
    struct kafka_topic_plan plan = {.name = topic, .partitions = KAFKA_TOPIC_PARTITIONS, .only_try = true};
    struct kafka_topic_facts facts = kafka_topic_create(trial->client, &plan, KAFKA_COMMAND_PATIENCE);
    if (facts.error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        return true;
    if (use == TOPIC_FOR_READING)
        checkup_add(trial->checkup, FINDING_WARNING, subject,
                    "it does not exist yet; the first agent creates it, as does logonce-sink setup");
    else if (!facts.error)
        checkup_add(trial->checkup, FINDING_OK, subject,
                    "it does not exist yet, and this user may create it");
    else
        checkup_add(
            trial->checkup, FINDING_FAILED, subject,
            "it does not exist and cannot be created (%s); run logonce-sink setup, or grant Create on it",
            facts.detail);
    return false;
}

bool kafka_trial_topic(struct kafka_trial *trial, const char *topic, enum topic_use use)
{
    AUTO_FREE char *subject = xasprintf("topic %s", topic);
    struct kafka_topic_facts facts = kafka_topic_describe(trial->client, topic, KAFKA_COMMAND_PATIENCE);
    bool denied = facts.error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    if (facts.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return try_creating(trial, topic, subject, use);
    if (denied && !kafka_topic_partitions(trial->client, topic)) {
        checkup_add(
            trial->checkup, FINDING_FAILED, subject,
            "it does not exist, or this user may not use it; run logonce-sink setup, and grant %s and "
            "DescribeConfigs on it",
            use == TOPIC_FOR_WRITING ? "Write" : "Read");
        return false;
    }
    if (facts.error && !denied) {
        AUTO_BUF cause = {0};
        checkup_add(trial->checkup, FINDING_FAILED, subject, "cannot describe it: %s",
                    trouble_describe(&trial->link.trouble, &cause) ? buf_text(&cause) : facts.detail);
        return false;
    }
    if (denied)
        checkup_add(trial->checkup, FINDING_WARNING, subject,
                    "cannot make sure that it is not compacted; grant DescribeConfigs on it");
    else
        judge_settings(trial->checkup, subject, &facts, use);
    if (use == TOPIC_FOR_WRITING && !facts.compacted)
        try_writing(trial, topic, subject);
    return true;
}

/* The Kafka client's life, and the topics that share it. */
#include "agent/producer.h"

#include "agent/produce/client.h"
#include "agent/produce/outbox.h"
#include "agent/produce/vetting.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/map.h"
#include "common/metrics.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define REBUILD_BACKOFF_MAX (30 * SECONDS)
#define STALL_DOUBLINGS_MAX 4

COUNTER(rebuilds, "logonce_agent_producer_rebuilds_total",
        "Kafka clients replaced after a fatal error or a stall.");

struct destination {
    struct outbox outbox;
    struct vetting vetting;
    bool expected;
    bool was_located; /* by this client */
    bool was_in_use;  /* since the last poll */
    char name[];
};

struct producer {
    const struct producer_config *config;
    uint64_t config_fingerprint;
    producer_acknowledged acknowledged;
    void *context;
    int wake_fd;
    struct kafka_link link;
    struct client client;
    struct map topics;
    struct tickets finished;
    int64_t now;
    int64_t outage_seen_at;
    bool must_rebuild;
    int64_t rebuild_allowed_at;
    unsigned fruitless_rebuilds; /* since the last acknowledgement */
};

static bool check_config(void *section, struct conf_check *check)
{
    const struct producer_config *config = section;
    return kafka_config_check(&config->client, check) && kafka_topic_check(config->topic, "topic", check);
}

const struct conf_table producer_table = CONF_TABLE(
    struct producer_config, check_config, KAFKA_KEYS(struct producer_config),
    {"topic", CONF_AT(struct producer_config, topic, CONF_STRING), .fallback = "logs",
     .help = "The topic of sources that name none. A missing one is created."},
    {"format", CONF_AT(struct producer_config, format, CONF_CHOICE),
     .choices = CONF_CHOICES("blocks", "json"), .fallback = "blocks",
     .help = "With `json` each event is a record of its own, for other consumers. It costs more CPU."},
    {"stall_timeout", CONF_AT(struct producer_config, stall_timeout, CONF_DURATION), .fallback = "30s",
     .min = SECONDS, .max = DAYS,
     .help = "How long Kafka may stay silent about a record before the agent connects afresh and "
             "sends it again."});

static void on_report(UNUSED rd_kafka_t *handle, const rd_kafka_message_t *record, void *opaque)
{
    struct producer *producer = ((struct kafka_link *)opaque)->owner;
    if (!record->err) {
        kafka_link_works(&producer->link);
        producer->fruitless_rebuilds = 0;
    }
    outbox_report(record, producer->now);
}

static struct client_wiring wiring_of(struct producer *producer)
{
    return (struct client_wiring){&producer->link, producer->wake_fd, on_report};
}

static bool replace_client(struct producer *producer, const struct producer_config *config, struct buf *error)
{
    struct client fresh;
    if (!client_start(&fresh, config, wiring_of(producer), error))
        return false;
    if (config == producer->config)
        client_learn_brokers(&fresh, &producer->client);
    client_stop(&producer->client);
    producer->client = fresh;
    producer->must_rebuild = false;
    MAP_FOREACH (entry, &producer->topics) {
        struct destination *topic = entry->value;
        outbox_rewind(&topic->outbox);
        vetting_restart(&topic->vetting);
        topic->was_located = false;
    }
    return true;
}

struct producer *producer_open(const struct producer_config *config, producer_acknowledged acknowledged,
                               void *context)
{
    struct producer *producer = xcalloc(1, sizeof *producer);
    producer->config = config;
    producer->config_fingerprint = kafka_config_fingerprint(&config->client);
    producer->acknowledged = acknowledged;
    producer->context = context;
    producer->link.owner = producer;
    producer->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    AUTO_BUF error = {0};
    if (producer->wake_fd < 0)
        buf_printf(&error, "cannot set up the Kafka client: %s", strerror(errno));
    else if (client_start(&producer->client, config, wiring_of(producer), &error))
        return producer;
    else
        close(producer->wake_fd);
    log_error("%s", buf_text(&error));
    free(producer);
    return NULL;
}

static void topic_free(void *topic)
{
    outbox_clear(&((struct destination *)topic)->outbox);
    free(topic);
}

void producer_close(struct producer *producer)
{
    if (!producer || !client_stop_promptly(&producer->client))
        return;
    map_clear(&producer->topics, topic_free);
    VEC_FREE(&producer->finished.list);
    close(producer->wake_fd);
    free(producer);
}

bool producer_reconfigure(struct producer *producer, const struct producer_config *config)
{
    uint64_t fingerprint = kafka_config_fingerprint(&config->client);
    bool changed = fingerprint != producer->config_fingerprint || config->format != producer->config->format;
    AUTO_BUF error = {0};
    if (changed && !replace_client(producer, config, &error)) {
        log_error("%s", buf_text(&error));
        return false;
    }
    producer->config = config;
    producer->config_fingerprint = fingerprint;
    MAP_FOREACH (entry, &producer->topics) {
        struct destination *topic = entry->value;
        topic->expected = false;
        if (changed)
            topic->vetting.verdict = TOPIC_UNVETTED; /* this may be another cluster */
    }
    return true;
}

static struct destination *expect(struct producer *producer, const char *name)
{
    struct destination *topic = map_get(&producer->topics, span_of(name));
    if (!topic) {
        topic = xcalloc(1, sizeof *topic + strlen(name) + 1);
        memcpy(topic->name, name, strlen(name) + 1);
        outbox_init(&topic->outbox, topic->name, &producer->finished);
        topic->vetting.topic = topic->name;
        map_put(&producer->topics, span_of(name), topic);
    }
    topic->expected = true;
    return topic;
}

void producer_expect_topic(struct producer *producer, const char *topic)
{
    expect(producer, topic);
}

static bool any_topic_is(const struct producer *producer, unsigned verdict)
{
    MAP_FOREACH (entry, &producer->topics) {
        const struct destination *topic = entry->value;
        if (topic->expected && topic->vetting.verdict == verdict)
            return true;
    }
    return false;
}

bool producer_ready(const struct producer *producer)
{
    return !any_topic_is(producer, TOPIC_UNVETTED);
}

bool producer_refused(const struct producer *producer)
{
    return any_topic_is(producer, TOPIC_COMPACTED);
}

static int64_t send_ready(struct producer *producer, struct destination *topic, int64_t now)
{
    if (topic->vetting.verdict != TOPIC_USABLE || producer->must_rebuild)
        return NEVER;
    int64_t due_at = outbox_send(&topic->outbox, producer->client.handle, producer->config->format, now);
    if (!topic->was_located && !outbox_is_empty(&topic->outbox)) {
        client_locate(&producer->client, topic->name);
        topic->was_located = true;
    }
    return due_at;
}

/* librdkafka retries in silence, and after a topic was recreated it can do so for ever. */
static int64_t watch_for_stall(struct producer *producer, struct destination *topic, int64_t now)
{
    int64_t since = outbox_waiting_since(&topic->outbox);
    if (since == NEVER)
        return NEVER;
    since = MAX(since, producer->outage_seen_at);
    int64_t timeout = producer->config->stall_timeout;
    if (now < since + timeout / 3)
        return since + timeout / 3;
    vetting_suspect(&topic->vetting);
    if (!producer->link.failed_at && !topic->outbox.trouble.since)
        trouble_report(
            &topic->outbox.trouble,
            "cannot send to topic %s: Kafka does not acknowledge; a broker may hang, or a partition "
            "lack a leader or in-sync replicas",
            topic->name);
    /* A very slow link needs longer. */
    int64_t rebuild_at = since + (timeout << MIN(producer->fruitless_rebuilds, STALL_DOUBLINGS_MAX));
    producer->must_rebuild |= now >= rebuild_at;
    return rebuild_at;
}

void producer_add(struct producer *producer, const char *topic_name, const struct block *block, void *ticket)
{
    struct destination *topic = expect(producer, topic_name);
    topic->was_in_use = true;
    outbox_add(&topic->outbox, block, ticket);
}

int producer_fd(const struct producer *producer)
{
    return producer->wake_fd;
}

static int64_t tend_topic(struct producer *producer, struct destination *topic, int64_t now)
{
    int64_t send_at = send_ready(producer, topic, now);
    int64_t stall_at = watch_for_stall(producer, topic, now);
    if (topic->outbox.topic_is_missing)
        vetting_suspect(&topic->vetting);
    topic->outbox.topic_is_missing = false;
    bool in_use = !outbox_is_empty(&topic->outbox) || topic->vetting.trouble.since || topic->was_in_use;
    topic->was_in_use = false;
    int64_t vet_at =
        vetting_tend(&topic->vetting, producer->client.handle, producer->client.answers, in_use, now);
    return MIN(send_at, MIN(stall_at, vet_at));
}

static int64_t rebuild(struct producer *producer, int64_t now)
{
    if (now >= producer->rebuild_allowed_at) {
        producer->rebuild_allowed_at =
            now + MIN(SECONDS << MIN(producer->fruitless_rebuilds, 5), REBUILD_BACKOFF_MAX);
        producer->fruitless_rebuilds++;
        metric_add(&rebuilds, 1);
        AUTO_BUF error = {0};
        if (!replace_client(producer, producer->config, &error))
            kafka_link_fails(&producer->link, buf_text(&error));
    }
    return producer->rebuild_allowed_at;
}

void producer_poll(struct producer *producer, int64_t now)
{
    eventfd_t count;
    eventfd_read(producer->wake_fd, &count);
    producer->now = now;
    while (rd_kafka_poll(producer->client.handle, 0) > 0)
        continue;
    for (rd_kafka_event_t *answer; (answer = rd_kafka_queue_poll(producer->client.answers, 0));) {
        vetting_take_answer(answer, now);
        rd_kafka_event_destroy(answer);
    }
    producer->must_rebuild |= producer->link.fatal;
    VEC_FOREACH (ticket, &producer->finished.list)
        producer->acknowledged(producer->context, *ticket);
    producer->finished.list.count = 0;
}

int64_t producer_send(struct producer *producer, int64_t now)
{
    int64_t due_at = NEVER;
    if (kafka_link_recheck(&producer->link, producer->client.handle)) {
        due_at = now + SECONDS;
        if (producer->link.all_down)
            producer->outage_seen_at = now;
    }
    MAP_FOREACH (entry, &producer->topics) {
        struct destination *topic = entry->value;
        if (!topic->expected && !topic->vetting.asking && outbox_is_empty(&topic->outbox)) {
            topic_free(map_remove(&producer->topics, map_entry_key(entry)));
            continue;
        }
        int64_t topic_due_at = tend_topic(producer, topic, now);
        due_at = MIN(due_at, topic_due_at);
    }
    if (producer->must_rebuild)
        due_at = rebuild(producer, now);
    /* A block without events is finished as it is sent. */
    if (producer->finished.list.count)
        eventfd_write(producer->wake_fd, 1);
    return due_at;
}

int64_t producer_trouble(const struct producer *producer, struct buf *cause)
{
    int64_t lasted = trouble_describe(&producer->link.trouble, cause);
    MAP_FOREACH (entry, &producer->topics) {
        const struct destination *topic = entry->value;
        lasted = lasted ? lasted : trouble_describe(&topic->vetting.trouble, cause);
        lasted = lasted ? lasted : trouble_describe(&topic->outbox.trouble, cause);
    }
    return lasted;
}

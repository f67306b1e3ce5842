#include "agent/produce/client.h"

#include "agent/produce/records.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <time.h>

#define STOP_WITHIN_SECONDS 2
#define LIST_BROKERS_WITHIN 300

bool client_start(struct client *client, const struct producer_config *config, struct client_wiring wiring,
                  struct buf *error)
{
    AUTO_FREE char *batch_bytes = xasprintf("%zu", records_batch_bytes(config->format));
    const struct conf_pair settings[] = {
        {"compression.codec", "zstd"},
        {"compression.level", "1"},
        {"linger.ms", "2"},
        {"partitioner", "murmur2_random"}, /* as in Java clients, and cheaper than the default CRC */
        /* This counts bytes before compression. The topic's limit, which counts them after, decides. */
        {"message.max.bytes", "100000000"},
        {"message.copy.max.bytes", "0"},
        {"batch.size", batch_bytes},
        {"batch.num.messages", "2500"},
        {"queue.buffering.max.messages", "10000000"},
        {"topic.metadata.propagation.max.ms", "3000"},
        {0},
    };
    rd_kafka_conf_t *conf = kafka_conf_new(&config->client, RD_KAFKA_PRODUCER, settings, wiring.link);
    rd_kafka_conf_set_dr_msg_cb(conf, wiring.on_report);
    client->handle = kafka_client_new(RD_KAFKA_PRODUCER, conf, error);
    if (!client->handle)
        return false;
    static const eventfd_t one = 1;
    client->reports = rd_kafka_queue_get_main(client->handle);
    client->answers = rd_kafka_queue_new(client->handle);
    rd_kafka_queue_io_event_enable(client->reports, wiring.wake_fd, &one, sizeof one);
    rd_kafka_queue_io_event_enable(client->answers, wiring.wake_fd, &one, sizeof one);
    eventfd_write(wiring.wake_fd, 1);
    return true;
}

void client_learn_brokers(const struct client *client, const struct client *from)
{
    const struct rd_kafka_metadata *metadata;
    if (rd_kafka_metadata(from->handle, 0, NULL, &metadata, LIST_BROKERS_WITHIN))
        return;
    for (int i = 0; i < metadata->broker_cnt; i++) {
        const struct rd_kafka_metadata_broker *broker = &metadata->brokers[i];
        AUTO_FREE char *address =
            xasprintf(strchr(broker->host, ':') ? "[%s]:%d" : "%s:%d", broker->host, broker->port);
        rd_kafka_brokers_add(client->handle, address);
    }
    rd_kafka_metadata_destroy(metadata);
}

void client_locate(const struct client *client, const char *topic)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client->handle, topic, NULL);
    if (!handle)
        return;
    const struct rd_kafka_metadata *metadata;
    if (!rd_kafka_metadata(client->handle, 0, handle, &metadata, 0))
        rd_kafka_metadata_destroy(metadata);
    rd_kafka_topic_destroy(handle);
}

void client_stop(struct client *client)
{
    rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_queue_destroy(client->reports);
    rd_kafka_queue_destroy(client->answers);
    rd_kafka_destroy(client->handle);
}

static void *stop_in_thread(void *client)
{
    client_stop(client);
    return NULL;
}

bool client_stop_promptly(struct client *client)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += STOP_WITHIN_SECONDS;
    pthread_t stopper;
    if (pthread_create(&stopper, NULL, stop_in_thread, client) == 0)
        return pthread_timedjoin_np(stopper, NULL, &deadline) == 0;
    client_stop(client);
    return true;
}

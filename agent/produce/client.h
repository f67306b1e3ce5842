/* One librdkafka producer, tuned for blocks. Main thread only. */
#pragma once

#include "agent/producer.h"

struct client {
    rd_kafka_t *handle;
    rd_kafka_queue_t *reports; /* served by rd_kafka_poll() */
    rd_kafka_queue_t *answers; /* to questions about topics */
};

struct client_wiring {
    struct kafka_link *link;
    int wake_fd; /* an eventfd, raised when either queue has something */
    void (*on_report)(rd_kafka_t *handle, const rd_kafka_message_t *record, void *link);
};

MUST_CHECK bool client_start(struct client *client, const struct producer_config *config,
                             struct client_wiring wiring, struct buf *error);
/* Tells a client the brokers that another has learnt of, in case those in the config are the ones that are
 * down. */
void client_learn_brokers(const struct client *client, const struct client *from);

/* Asks for the topic's leaders, without waiting. librdkafka 2.0.2 would ask only within a second. */
void client_locate(const struct client *client, const char *topic);
/* Drops what is unacknowledged; after it librdkafka reads no block. It waits only for a name lookup. */
void client_stop(struct client *client);
/* The same, for the way out. On false a lookup hangs, and the client and its link must be left in memory. */
MUST_CHECK bool client_stop_promptly(struct client *client);

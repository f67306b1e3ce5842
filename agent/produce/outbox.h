/* One topic's unacknowledged blocks, in order, and what is done when Kafka refuses some. Main thread only. */
#pragma once

#include "agent/producer.h"

#include <sys/queue.h>

struct tickets {
    VEC(void *) list;
};

struct part;

struct outbox {
    const char *topic;
    struct tickets *finished; /* of blocks acknowledged in full */
    struct trouble trouble;
    bool topic_is_missing; /* set here; whoever looks into it clears it */

    /* Private. */
    TAILQ_HEAD(, part) parts;
    struct part *unsent; /* no part before it waits to be sent; NULL if none does */
    size_t flying_parts;
    size_t flying_records;
    size_t flying_bytes;
    size_t gathered_bytes; /* added since the last send */
    int64_t sent_at;
    int64_t retry_at;
    /* Learnt from refusals. A batch is no larger than what is in flight. */
    size_t flying_bytes_max;
    size_t record_bytes_max;
    unsigned limits_version;
    int64_t refused_at;
};

void outbox_init(struct outbox *outbox, const char *topic, struct tickets *finished);
/* Drops what is left. The client that it was sent through must be gone. */
void outbox_clear(struct outbox *outbox);
bool outbox_is_empty(const struct outbox *outbox);

void outbox_add(struct outbox *outbox, const struct block *block, void *ticket);
/* Sends what may go now. Returns when to call again, unless a report comes first; or NEVER. */
int64_t outbox_send(struct outbox *outbox, rd_kafka_t *client, enum record_format format, int64_t now);
/* Takes librdkafka's report on one record. */
void outbox_report(const rd_kafka_message_t *record, int64_t now);
/* The client is gone: all that was in flight will be sent again. */
void outbox_rewind(struct outbox *outbox);
/* When the first part in flight was sent, or NEVER. */
int64_t outbox_waiting_since(const struct outbox *outbox);

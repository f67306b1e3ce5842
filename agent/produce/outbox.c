#include "agent/produce/outbox.h"

#include "agent/produce/records.h"
#include "agent/produce/split.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/metrics.h"

/* Each request costs far more than a short block does. The first block after a pause leaves at once, and
 * those that follow closely are gathered. */
#define GATHER_FOR 15
#define GATHER_BYTES (128 * KIB)
#define RETRY_AFTER SECONDS
#define RETRY_FULL_QUEUE_AFTER 20
#define FORGET_LIMITS_AFTER (10 * MINUTES)
#define HEADERS_BYTES 200
/* librdkafka holds a partition's next batch back while this many records are in flight, and spins as it does.
 */
#define UNHELD_RECORDS 5
#define CROWD_BYTES (32 * KIB)
#define CROWD_WAITS_FOR 250
#define RECORD_OVERHEAD 400

COUNTER(acknowledged_records, "logonce_agent_records_acknowledged_total", "Records that Kafka acknowledged.");
COUNTER(acknowledged_bytes, "logonce_agent_acknowledged_bytes_total",
        "Bytes of record values that Kafka acknowledged, before compression.");
COUNTER(resends, "logonce_agent_send_retries_total",
        "Blocks sent again after a refusal or through a new client.");
COUNTER(size_refusals, "logonce_agent_size_refusals_total",
        "Blocks that Kafka refused for their batch's size.");
COUNTER(event_splits, "logonce_agent_kafka_splits_total", "Times that an event was halved to fit the topic.");
GAUGE(unacknowledged, "logonce_agent_unacknowledged_bytes", "Bytes in memory that wait for Kafka.");

/* A block, or some of one. */
struct part {
    TAILQ_ENTRY(part) link;
    struct outbox *outbox;
    void *ticket;
    size_t *kin; /* how many parts of a split block are left; NULL for a whole one */
    struct block block;
    struct buf storage; /* only for a piece of an event */
    size_t bytes;
    /* About its latest flight. */
    size_t reports_due; /* 0 while it waits to be sent */
    rd_kafka_resp_err_t error;
    int64_t sent_at;
    unsigned limits_version;
    bool left_alone; /* nothing else was in flight */
};

static void forget_limits(struct outbox *outbox)
{
    outbox->flying_bytes_max = outbox->record_bytes_max = SIZE_MAX;
    outbox->refused_at = NEVER;
}

void outbox_init(struct outbox *outbox, const char *topic, struct tickets *finished)
{
    *outbox = (struct outbox){.topic = topic, .finished = finished};
    TAILQ_INIT(&outbox->parts);
    forget_limits(outbox);
}

static struct part *part_new(struct outbox *outbox, void *ticket, const struct block *block)
{
    struct part *part = xmalloc(sizeof *part);
    *part = (struct part){.outbox = outbox, .ticket = ticket, .block = *block};
    part->bytes = block->text.len + block->table.len + block->path.len + HEADERS_BYTES;
    metric_add(&unacknowledged, (int64_t)part->bytes);
    return part;
}

static void part_free(struct part *part)
{
    struct outbox *outbox = part->outbox;
    if (outbox->unsent == part)
        outbox->unsent = TAILQ_NEXT(part, link);
    TAILQ_REMOVE(&outbox->parts, part, link);
    if (part->kin && --*part->kin == 0)
        free(part->kin);
    metric_add(&unacknowledged, -(int64_t)part->bytes);
    buf_free(&part->storage);
    free(part);
}

void outbox_clear(struct outbox *outbox)
{
    for (struct part *part = TAILQ_FIRST(&outbox->parts), *next; part; part = next) {
        next = TAILQ_NEXT(part, link);
        part_free(part);
    }
}

bool outbox_is_empty(const struct outbox *outbox)
{
    return TAILQ_EMPTY(&outbox->parts);
}

void outbox_add(struct outbox *outbox, const struct block *block, void *ticket)
{
    struct part *part = part_new(outbox, ticket, block);
    TAILQ_INSERT_TAIL(&outbox->parts, part, link);
    if (!outbox->unsent)
        outbox->unsent = part;
    outbox->gathered_bytes += part->bytes;
}

/* Puts the halves in the part's place. `storage` is theirs. */
static void replace_by_halves(struct part *part, const struct block halves[2], const struct buf storage[2])
{
    if (!part->kin) {
        part->kin = xmalloc(sizeof *part->kin);
        *part->kin = 1;
    }
    *part->kin += 2;
    for (int i = 2; i-- > 0;) {
        struct part *half = part_new(part->outbox, part->ticket, &halves[i]);
        half->kin = part->kin;
        half->storage = storage[i];
        TAILQ_INSERT_AFTER(&part->outbox->parts, part, half, link);
    }
    part_free(part);
}

static bool halve_between_events(struct part *part)
{
    struct block halves[2];
    if (!split_between_events(&part->block, halves))
        return false;
    replace_by_halves(part, halves, (struct buf[2]){0});
    return true;
}

/* For a part that is too large even alone. Returns false if nothing can be done. */
static bool shrink(struct part *part)
{
    struct outbox *outbox = part->outbox;
    size_t bytes = part->bytes;
    if (halve_between_events(part)) {
        outbox->record_bytes_max = MIN(outbox->record_bytes_max, bytes / 4 * 3);
        return true;
    }
    struct block halves[2];
    struct buf storage[2] = {0};
    if (!split_event(&part->block, halves, storage))
        return false;
    replace_by_halves(part, halves, storage);
    metric_add(&event_splits, 1);
    return true;
}

/* A refusal names no culprit, so less is sent at once until a part is refused on its own. Only then is an
 * event cut: its pieces must not depend on what happened to travel with it. */
static void handle_size_refusal(struct part *part, bool was_alone, int64_t now)
{
    struct outbox *outbox = part->outbox;
    metric_add(&size_refusals, 1);
    if (outbox->refused_at == NEVER)
        log_warn("Kafka refused a batch for topic %s as too large; sending smaller ones. A larger "
                 "max.message.bytes on the topic would be faster",
                 outbox->topic);
    outbox->refused_at = now;
    if (!was_alone && part->limits_version == outbox->limits_version) {
        outbox->flying_bytes_max = (outbox->flying_bytes + part->bytes) / 2;
        outbox->limits_version++;
    } else if (was_alone && !shrink(part)) {
        trouble_report(&outbox->trouble,
                       "cannot send to topic %s: even the smallest record is too large; raise the topic's "
                       "max.message.bytes",
                       outbox->topic);
        outbox->retry_at = now + RETRY_AFTER;
    }
}

static void handle_failure(struct part *part, bool was_alone, int64_t now)
{
    struct outbox *outbox = part->outbox;
    const char *advice = "";
    metric_add(&resends, 1);
    outbox->unsent = TAILQ_FIRST(&outbox->parts);
    outbox->gathered_bytes = GATHER_BYTES;
    switch (part->error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        handle_size_refusal(part, was_alone, now);
        return;
    case KAFKA_UNCONFIRMED:
        return;
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
        /* Too much for an empty queue would be too much for ever. */
        if (!was_alone || !shrink(part))
            outbox->retry_at = now + RETRY_FULL_QUEUE_AFTER;
        return;
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER:
        outbox->retry_at = now + RETRY_AFTER; /* the client is failing, and says why itself */
        return;
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
        outbox->topic_is_missing = true;
        trouble_report(&outbox->trouble, "cannot send to topic %s: it does not exist", outbox->topic);
        outbox->retry_at = now + RETRY_AFTER;
        return;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        advice = "; grant this user Write on the topic";
        break;
    default:
        break;
    }
    trouble_report(&outbox->trouble, "cannot send to topic %s: %s%s", outbox->topic,
                   rd_kafka_err2str(part->error), advice);
    outbox->retry_at = now + RETRY_AFTER;
}

static void finish(struct part *part)
{
    if (!part->kin || *part->kin == 1)
        VEC_PUSH(&part->outbox->finished->list, part->ticket);
    part_free(part);
}

static void launch(struct part *part, rd_kafka_t *client, enum record_format format, int64_t now)
{
    struct outbox *outbox = part->outbox;
    part->sent_at = outbox->sent_at = now;
    part->limits_version = outbox->limits_version;
    part->left_alone = outbox->flying_parts == 0;
    part->error = records_produce(client, outbox->topic, format, &part->block, part, &part->reports_due);
    if (part->reports_due) {
        outbox->flying_parts++;
        outbox->flying_records += part->reports_due;
        outbox->flying_bytes += part->bytes;
    } else if (part->error == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        handle_failure(part, rd_kafka_outq_len(client) == 0, now);
    } else if (part->error) {
        handle_failure(part, true, now); /* librdkafka judges each record by itself */
    } else {
        finish(part);
    }
}

/* Short blocks let go a few at a time would each take a request, and the flight would never empty. */
static bool starts_crowd(const struct part *part, size_t places)
{
    size_t bytes = 0;
    for (; part && places; part = TAILQ_NEXT(part, link), places--)
        bytes += part->bytes;
    return part && bytes < CROWD_BYTES;
}

/* When the part may leave, unless a report comes first. librdkafka gets only what it can send at once: a few
 * records, or `one_batch` when nothing else was in flight. */
static int64_t leaves_at(const struct outbox *outbox, const struct part *part, size_t one_batch)
{
    if (!outbox->flying_parts)
        return 0;
    if (outbox->flying_bytes + part->bytes > outbox->flying_bytes_max)
        return NEVER;
    size_t overhead = outbox->flying_records * RECORD_OVERHEAD;
    if (outbox->flying_bytes + overhead + part->bytes + overhead / outbox->flying_parts <= one_batch)
        return 0;
    if (outbox->flying_records >= UNHELD_RECORDS)
        return NEVER;
    /* A crowd does not wait long, for one partition may be stuck while the others work. */
    return starts_crowd(part, UNHELD_RECORDS - outbox->flying_records)
               ? outbox_waiting_since(outbox) + CROWD_WAITS_FOR
               : 0;
}

int64_t outbox_send(struct outbox *outbox, rd_kafka_t *client, enum record_format format, int64_t now)
{
    if (!outbox->unsent)
        return NEVER;
    if (outbox->gathered_bytes < GATHER_BYTES && now < outbox->sent_at + GATHER_FOR)
        return outbox->sent_at + GATHER_FOR;
    if (now - FORGET_LIMITS_AFTER > outbox->refused_at)
        forget_limits(outbox);
    size_t one_batch = outbox->flying_parts ? 0 : records_batch_bytes(format);
    while (outbox->unsent) {
        struct part *part = outbox->unsent;
        if (now < outbox->retry_at)
            return outbox->retry_at;
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): part_free() moves `unsent` on
        if (part->reports_due) {
            outbox->unsent = TAILQ_NEXT(part, link);
        } else if (part->bytes <= outbox->record_bytes_max || !halve_between_events(part)) {
            int64_t due = leaves_at(outbox, part, one_batch);
            if (due > now)
                return due;
            outbox->unsent = TAILQ_NEXT(part, link);
            launch(part, client, format, now);
        }
    }
    outbox->gathered_bytes = 0;
    return NEVER;
}

void outbox_report(const rd_kafka_message_t *record, int64_t now)
{
    struct part *part = record->_private;
    struct outbox *outbox = part->outbox;
    rd_kafka_resp_err_t error = kafka_delivery_error(record);
    if (error) {
        part->error = error;
    } else {
        metric_add(&acknowledged_records, 1);
        metric_add(&acknowledged_bytes, (int64_t)record->len);
    }
    outbox->flying_records--;
    if (--part->reports_due)
        return;
    outbox->flying_parts--;
    outbox->flying_bytes -= part->bytes;
    if (part->error) {
        handle_failure(part, part->left_alone && !outbox->flying_parts, now);
        return;
    }
    /* Parts of other partitions may pass one that is stuck; that ends no trouble. */
    if (outbox->trouble.since && part == TAILQ_FIRST(&outbox->parts)) {
        AUTO_FREE char *recovery = xasprintf("topic %s takes records again", outbox->topic);
        trouble_clear(&outbox->trouble, recovery);
    }
    finish(part);
}

void outbox_rewind(struct outbox *outbox)
{
    metric_add(&resends, (int64_t)outbox->flying_parts);
    struct part *part;
    TAILQ_FOREACH (part, &outbox->parts, link)
        part->reports_due = 0;
    outbox->unsent = TAILQ_FIRST(&outbox->parts);
    outbox->flying_parts = outbox->flying_records = outbox->flying_bytes = 0;
    outbox->retry_at = 0;
}

int64_t outbox_waiting_since(const struct outbox *outbox)
{
    if (!outbox->flying_parts)
        return NEVER;
    const struct part *part = TAILQ_FIRST(&outbox->parts);
    while (!part->reports_due)
        part = TAILQ_NEXT(part, link);
    return part->sent_at;
}

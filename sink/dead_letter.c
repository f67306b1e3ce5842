#include "sink/dead_letter.h"

#include "common/clock.h"
#include "sink/message.h"
#include "sink/stats.h"

#define LETTERS_IN_FLIGHT 500
#define CREATE_TIMEOUT (5 * SECONDS)
#define LETTER_BYTES_MAX "104857600"

struct kafka_topic_plan dead_letter_topic_plan(const struct sink_kafka_config *config)
{
    /* A letter is its record and some headers, so it needs more room than that had. It waits for a person. */
    static const struct conf_pair settings[] = {
        {"max.message.bytes", LETTER_BYTES_MAX}, {"retention.ms", "2592000000"}, {0}};
    return (struct kafka_topic_plan){
        .name = config->dead_letter_topic, .partitions = 1, .settings = settings};
}

static void on_report(rd_kafka_t *producer, const rd_kafka_message_t *message, void *opaque)
{
    (void)producer;
    struct dead_letter_writer *writer = ((struct kafka_link *)opaque)->owner;
    rd_kafka_resp_err_t error = kafka_delivery_error(message);
    if (error) {
        writer->error = error;
        return;
    }
    ((struct document *)message->_private)->stage = STAGE_DONE;
    stat_add(STAT_DEAD_LETTERS, 1);
}

static bool open_producer(struct dead_letter_writer *writer, struct buf *cause)
{
    static const struct conf_pair settings[] = {{"message.timeout.ms", "10000"},
                                                {"message.max.bytes", LETTER_BYTES_MAX},
                                                {"batch.size", "16384"},
                                                {"compression.codec", "zstd"},
                                                {0}};
    writer->link = (struct kafka_link){.owner = writer, .silent = true};
    rd_kafka_conf_t *conf =
        kafka_conf_new(&writer->config->client, RD_KAFKA_PRODUCER, settings, &writer->link);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    writer->producer = kafka_client_new(RD_KAFKA_PRODUCER, conf, cause);
    if (!writer->producer)
        return false;
    /* If this fails and the topic is missing, the write says so. */
    struct kafka_topic_plan plan = dead_letter_topic_plan(writer->config);
    kafka_topic_create(writer->producer, &plan, CREATE_TIMEOUT);
    return true;
}

void dead_letters_close(struct dead_letter_writer *writer)
{
    if (writer->producer)
        rd_kafka_destroy(writer->producer);
    writer->producer = NULL;
}

static void add_header(rd_kafka_headers_t *headers, const char *name, struct span value)
{
    rd_kafka_header_add(headers, name, -1, value.data, (ssize_t)value.len);
}

static void add_number(rd_kafka_headers_t *headers, const char *name, int64_t value)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    add_header(headers, name, span_of(digits));
}

static void add_origin(rd_kafka_headers_t *headers, const struct walk *walk)
{
    const struct origin *origin = &walk->piece->origin;
    add_header(headers, DEAD_REASON_HEADER, batch_reason(walk->batch, walk->document));
    add_header(headers, DEAD_INDEX_HEADER, span_of(walk->piece->target ? walk->piece->target->name : NULL));
    add_header(headers, "dead.topic", origin->topic);
    add_number(headers, "dead.partition", origin->partition);
    int64_t place = walk->document - walk->batch->documents.items - walk->piece->first_document;
    add_number(headers, "dead.offset", origin->offset + (walk->piece->record_count > 1 ? place : 0));
    add_number(headers, "dead.timestamp", origin->timestamp);
}

bool dead_letter_origin(const rd_kafka_message_t *message, struct origin *origin)
{
    struct span topic = message_header(message, "dead.topic");
    uint64_t partition, offset, timestamp;
    if (!topic.len || !span_to_u64(message_header(message, "dead.partition"), &partition) ||
        !span_to_u64(message_header(message, "dead.offset"), &offset) || offset > OFFSET_MAX)
        return false;
    bool has_time = span_to_u64(message_header(message, "dead.timestamp"), &timestamp);
    *origin = (struct origin){topic, (int32_t)partition, (int64_t)offset, has_time ? (int64_t)timestamp : -1};
    return true;
}

/* An event becomes a block of its own. Any other record goes as it came. */
static void send_letter(struct dead_letter_writer *writer, const struct walk *walk)
{
    const rd_kafka_message_t *message = walk->piece->delivery->message;
    struct span key = {message->key, message->key_len};
    struct span value = {message->payload, message->len};
    AUTO_BUF text = {0};
    AUTO_BUF table = {0};
    rd_kafka_headers_t *headers = message_headers(message);
    if (walk->piece->kind == RECORD_BLOCK) {
        struct block block = walk->piece->block;
        block_add_event(&text, &table, &walk->event);
        block.start = walk->event.covers_from;
        block.end = walk->event.end;
        block.table = buf_span(&table);
        headers = record_headers(&block);
        value = buf_span(&text);
    } else {
        headers = headers ? rd_kafka_headers_copy(headers) : rd_kafka_headers_new(6);
    }
    add_origin(headers, walk);
    rd_kafka_resp_err_t error =
        rd_kafka_producev(writer->producer, RD_KAFKA_V_TOPIC(writer->config->dead_letter_topic),
                          RD_KAFKA_V_KEY(key.data, key.len), RD_KAFKA_V_VALUE((void *)value.data, value.len),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_HEADERS(headers),
                          RD_KAFKA_V_OPAQUE((void *)walk->document), RD_KAFKA_V_END);
    if (error) {
        rd_kafka_headers_destroy(headers);
        writer->error = error;
    }
}

static void await_reports(struct dead_letter_writer *writer, const atomic_bool *abandon)
{
    while (!writer->error && rd_kafka_flush(writer->producer, 200))
        if (*abandon)
            writer->error = RD_KAFKA_RESP_ERR__INTR;
}

bool dead_letters_write(struct dead_letter_writer *writer, struct batch *batch, const atomic_bool *abandon,
                        struct buf *cause)
{
    if (!writer->producer && !open_producer(writer, cause))
        return false;
    writer->error = RD_KAFKA_RESP_ERR_NO_ERROR;
    size_t sent = 0;
    for (struct walk walk = {.batch = batch, .stage = STAGE_DEAD}; !writer->error && walk_next(&walk);) {
        send_letter(writer, &walk);
        if (++sent % LETTERS_IN_FLIGHT == 0)
            await_reports(writer, abandon);
    }
    await_reports(writer, abandon);
    if (!writer->error)
        return true;
    buf_printf(cause, "cannot write to the dead-letter topic %s: %s", writer->config->dead_letter_topic,
               rd_kafka_err2str(writer->error));
    /* No late report may touch the batch, and a new client is past any fatal error. */
    dead_letters_close(writer);
    return false;
}

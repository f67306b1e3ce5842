/* Dead letters: what cannot be indexed even as plain text, kept in a Kafka topic. See docs/record-format.md.
 * A writer belongs to one lane. */
#pragma once

#include "sink/batch.h"

#define DEAD_REASON_HEADER "dead.reason"
#define DEAD_INDEX_HEADER "dead.index"

/* Zero it and set `config`. It connects on first use. */
struct dead_letter_writer {
    const struct sink_kafka_config *config;

    /* Private. */
    rd_kafka_t *producer;
    struct kafka_link link;
    rd_kafka_resp_err_t error;
};

/* The topic as the sink creates it. */
struct kafka_topic_plan dead_letter_topic_plan(const struct sink_kafka_config *config);

/* Writes the batch's dead documents, and moves those that Kafka acknowledged to STAGE_DONE. If any is left,
 * it returns false with the cause in `cause`. */
MUST_CHECK bool dead_letters_write(struct dead_letter_writer *writer, struct batch *batch,
                                   const atomic_bool *abandon, struct buf *cause);
void dead_letters_close(struct dead_letter_writer *writer);

/* False, with `origin` untouched, if the message is no dead letter. */
bool dead_letter_origin(const rd_kafka_message_t *message, struct origin *origin);

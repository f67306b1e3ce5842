/* Gets blocks into Kafka, whatever it takes: it retries, splits what is refused for size, creates missing
 * topics and rebuilds itself after a fatal error. It never gives a block up. Main thread only. */
#pragma once

#include "common/block.h"
#include "common/kafka.h"

enum record_format { FORMAT_BLOCKS, FORMAT_JSON };

/* The agent's `kafka` section. */
struct producer_config {
    struct kafka_config client;
    const char *topic;
    int format;
    int64_t stall_timeout;
};

extern const struct conf_table producer_table;

struct producer;

/* Called from producer_poll() when all of a block is acknowledged. Blocks finish in any order. */
typedef void (*producer_acknowledged)(void *context, void *ticket);

/* Waits for no server. Returns NULL after logging why. `config` must last until it is replaced. */
struct producer *producer_open(const struct producer_config *config, producer_acknowledged acknowledged,
                               void *context);
/* Drops what is unacknowledged, without blocking. Accepts NULL. */
void producer_close(struct producer *producer);
/* Carries on under new settings and certificates. On false, which is logged, the old ones stay.
 * After true, name the topics again with producer_expect_topic(). */
MUST_CHECK bool producer_reconfigure(struct producer *producer, const struct producer_config *config);

/* Starts checking a topic, and creating it, ahead of its first block. */
void producer_expect_topic(struct producer *producer, const char *topic);
/* True once every expected topic has been checked. */
bool producer_ready(const struct producer *producer);
/* True once a topic has proved unsafe (compacted), which is logged. Nothing is ever sent to such a topic. */
bool producer_refused(const struct producer *producer);

/* Always accepts: the caller bounds what is in flight. `block` and its bytes must last until acknowledged. */
void producer_add(struct producer *producer, const char *topic, const struct block *block, void *ticket);

/* The same descriptor for the producer's whole life; readable when producer_poll() has work. */
int producer_fd(const struct producer *producer);
/* Takes in Kafka's answers. */
void producer_poll(struct producer *producer, int64_t now);
/* Sends what may go; call it after any of the above. Never blocks. Returns the clock_now() time by which it
 * must be called again, or NEVER. */
int64_t producer_send(struct producer *producer, int64_t now);

/* Returns how long delivery has been failing and appends the cause; 0 if all is well. */
int64_t producer_trouble(const struct producer *producer, struct buf *cause);

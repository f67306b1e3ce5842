/* The consumer: reads Kafka, feeds the lanes and commits what they finish. The main thread calls. */
#pragma once

#include "sink/assignment.h"
#include "sink/lanes.h"

enum consumer_mode {
    CONSUME_FOLLOW,
    CONSUME_ONCE,   /* this and the next end at what Kafka holds now */
    CONSUME_REPLAY, /* this and the next leave the group alone, and doubt everything */
    CONSUME_DEAD_LETTERS,
};

struct consumer_plan {
    enum consumer_mode mode;
    int64_t since_ms; /* of a replay */
};

/* Read by sink/health.c, and written by consumer.c alone. */
struct consumer {
    struct consumer_plan plan;
    struct shared shared;
    rd_kafka_t *client;
    struct kafka_link link;
    rd_kafka_queue_t *queue;
    int wake_fd;
    struct topic_config dead_letter_topic;
    struct assignment assignment;
    struct lanes *lanes;
    struct watch *watch; /* NULL in a replay */
    struct trouble trouble;
    int64_t trouble_ends_at;
    size_t budget;
    bool assigned;
    bool has_heard;           /* from Kafka */
    struct topic_state *full; /* the topic for whose room the reading waits */
    int64_t full_since;
    int64_t moved_at; /* when something was last finished, or nothing was in flight */
    int64_t tick_at;
    size_t weight_since_nudge;
};

/* Borrows `config`. Returns NULL with the cause in `error`. */
struct consumer *consumer_start(const struct sink_config *config, struct consumer_plan plan,
                                struct buf *error);

/* Does what there is to do, then waits up to a second for more. Returns whether `fd` has become readable. */
bool consumer_work(struct consumer *consumer, int fd);

/* Whether a run that ends has finished and committed everything. */
bool consumer_is_finished(const struct consumer *consumer);

/* Finishes what it quickly can, commits that, leaves the group and frees the consumer, all by a deadline. */
void consumer_stop(struct consumer *consumer);

/* Kafka records on their way through the sink, and how far their offsets may be committed. No I/O.
 * The consumer thread owns a delivery, and lends it to a lane until the lane sets its state. */
#pragma once

#include "sink/config.h"

enum delivery_state { DELIVERY_PENDING, DELIVERY_FINISHED, DELIVERY_DROPPED };

struct delivery {
    rd_kafka_message_t *message;
    const struct topic_config *topic;
    size_t weight;       /* the memory that it holds */
    unsigned generation; /* of the assignment that it came under */
    bool looks_ours;     /* if not, it is surely another producer's */
    bool after_gap;      /* Kafka removed unread records of its partition */
    bool settled;        /* in a replay: the group had finished it before the replay began */
    _Atomic enum delivery_state state;
    struct delivery *next_in_lane;

    /* The consumer's alone. */
    struct delivery *next_in_run;
    unsigned group;    /* in the router */
    int64_t resume_at; /* the offset to commit once it and all before it are finished */
};

/* Deliveries on their way to a lane, or waiting in it. Zeroed is empty. */
struct delivery_queue {
    struct delivery *first;
    struct delivery *last;
    size_t weight;
};

void queue_push(struct delivery_queue *queue, struct delivery *delivery);
struct delivery *queue_pop(struct delivery_queue *queue);
/* Empties `more`. */
void queue_append(struct delivery_queue *queue, struct delivery_queue *more);
/* Hands every delivery back to the consumer, and empties the queue. */
void queue_hand_back(struct delivery_queue *queue, enum delivery_state state);

#define NO_OFFSET ((int64_t)-1)

/* One partition's deliveries, in the order of their arrival. */
struct run {
    struct delivery *oldest;
    struct delivery *newest;
    int64_t finished; /* everything before this offset is finished; NO_OFFSET at first */
    bool broken;      /* a delivery was dropped, so `finished` moves no more */
};

void run_add(struct run *run, struct delivery *delivery);
/* Removes the oldest delivery and returns it, if its lane has handed it back. */
struct delivery *run_take(struct run *run);
/* The partition starts again at `offset`, so the offsets of what came before mean nothing any more. */
void run_rewind(struct run *run, int64_t offset);

/* Whether a topic may take another record. Half of `budget` is split evenly and half is first come, first
 * served, so a topic that is held cannot starve another. `used` has the weight that each topic holds. */
bool window_has_room(const size_t *used, size_t topic_count, size_t topic, size_t budget);

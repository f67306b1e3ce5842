/* The partitions that this sink holds: where each stands, what is in flight, and what is committed.
 * The consumer thread calls. */
#pragma once

#include "sink/router.h"

struct partition {
    const struct topic_config *topic;
    size_t topic_number;
    int32_t number;
    struct run run;
    int64_t first; /* these are offsets, or NO_OFFSET while unknown */
    int64_t next;  /* of the record expected next */
    int64_t committed;
    int64_t end;       /* where a run that ends will stop */
    int64_t asked_end; /* as the brokers last said while it was paused */
    int64_t born_by;   /* no later than this, in milliseconds, was record 0 stamped; 0 while unknown */
    bool replaced;     /* the topic was recreated, and the reader is on its way back to the start */
    bool after_gap;
    bool at_end;
};

struct topic_state {
    const struct topic_config *config;
    VEC(struct partition *) by_number;
    bool paused;
    bool missing;
};

/* Zero it, then call assignment_open(). */
struct assignment {
    rd_kafka_t *client;
    struct topic_state *topics;
    size_t *weights; /* in flight, for each topic */
    size_t topic_count;
    VEC(struct partition *) partitions;
    struct router router;
    struct trouble commit_trouble;

    /* Private. */
    VEC(struct partition *) retired; /* revoked, with deliveries still in the lanes */
    struct delivery *spares;
    rd_kafka_queue_t *commit_replies;
    int commits_under_way;
    int64_t commits_failing_since;
};

void assignment_open(struct assignment *assignment, rd_kafka_t *client, const struct topic_config *topics,
                     size_t count, int wake_fd);
/* Call once the lanes have handed everything back, and before the client is destroyed. */
void assignment_close(struct assignment *assignment);

/* Takes on the partitions, and reads their committed offsets. */
void assignment_take(struct assignment *assignment, const rd_kafka_topic_partition_list_t *list);
void assignment_give_up(struct assignment *assignment);

/* Both return NULL for what is not this sink's. */
struct topic_state *assignment_topic(struct assignment *assignment, const char *name);
struct partition *assignment_find(struct assignment *assignment, const char *topic, int32_t number);

/* Notes that the reader has come to `offset`, and reports a gap or a fresh start on the way there. Returns
 * false if what stands there is to be ignored. */
bool assignment_arrive(struct assignment *assignment, struct partition *partition, int64_t offset);
/* Takes the message, and returns its delivery. */
struct delivery *assignment_add(struct assignment *assignment, struct partition *partition,
                                rd_kafka_message_t *message, size_t weight);
/* Frees what the lanes have handed back, and returns whether there was any. */
bool assignment_collect(struct assignment *assignment);
/* Reads the partition again from its start, because its topic was recreated. */
void assignment_restart(struct assignment *assignment, struct partition *partition);

void assignment_pause(struct assignment *assignment, struct topic_state *topic, bool paused);

/* Sends the offsets that have moved. */
void assignment_commit(struct assignment *assignment);
/* Takes in the answers, waiting up to `patience` for them. Returns whether none is outstanding. */
bool assignment_await_commits(struct assignment *assignment, int64_t patience);

/* The offset past the partition's last record, as last heard, or NO_OFFSET. */
int64_t partition_high(const struct assignment *assignment, const struct partition *partition);
/* The offset of the first record that is not finished, or NO_OFFSET. */
int64_t partition_position(const struct partition *partition);

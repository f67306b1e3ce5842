/* Making sure that a topic exists and is safe to send to. Main thread only. */
#pragma once

#include "common/kafka.h"

/* Zeroed, with its topic set, is not yet vetted. */
struct vetting {
    const char *topic;
    enum { TOPIC_UNVETTED, TOPIC_USABLE, TOPIC_COMPACTED } verdict;
    struct trouble trouble;
    bool asking; /* an answer is on its way, which points here */

    /* Private. */
    int64_t due_at;
    int64_t answered_at;
    bool must_create;
    bool known_to_exist;
    bool told_cannot_describe;
};

/* Asks if it is time to. Answers come on `queue`. Returns when to call again, or NEVER. A usable topic is
 * looked at again now and then, but only while it is `in_use`. */
int64_t vetting_tend(struct vetting *vetting, rd_kafka_t *client, rd_kafka_queue_t *queue, bool in_use,
                     int64_t now);
void vetting_take_answer(rd_kafka_event_t *answer, int64_t now);
/* Records bounce or stall: the topic may have been deleted. */
void vetting_suspect(struct vetting *vetting);
/* The client is gone, and its questions with it. */
void vetting_restart(struct vetting *vetting);

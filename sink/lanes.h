/* Lanes: worker threads with a queue for each topic. A lane takes its topics in turn, a batch each, and sets
 * aside one that is held, so the others go on. The consumer thread calls. */
#pragma once

#include "sink/courier.h"

struct lanes;

/* `wake_fd` is an eventfd, written when deliveries have been handed back. */
struct lanes *lanes_start(struct shared *shared, size_t topic_count, int wake_fd);
/* Ends the requests under way, hands everything back and frees the lanes. */
void lanes_stop(struct lanes *lanes);

/* The lane gets it with the next flush. */
void lanes_add(struct lanes *lanes, size_t topic, size_t lane, struct delivery *delivery);
/* With `hurry`, no lane waits for its batch to fill, and each drops what has been revoked. */
void lanes_flush(struct lanes *lanes, bool hurry);

/* Whether any lane is in the middle of a step, such as a request. */
bool lanes_are_busy(const struct lanes *lanes);
/* Why the topic is held in some lane. Any thread may read it. */
const struct trouble *lanes_trouble(const struct lanes *lanes, size_t topic);
bool lanes_hold(const struct lanes *lanes, size_t topic);

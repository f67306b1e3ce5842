#include "sink/delivery.h"

void queue_push(struct delivery_queue *queue, struct delivery *delivery)
{
    delivery->next_in_lane = NULL;
    queue_append(queue, &(struct delivery_queue){delivery, delivery, delivery->weight});
}

struct delivery *queue_pop(struct delivery_queue *queue)
{
    struct delivery *delivery = queue->first;
    if (delivery) {
        queue->first = delivery->next_in_lane;
        queue->weight -= delivery->weight;
    }
    return delivery;
}

void queue_append(struct delivery_queue *queue, struct delivery_queue *more)
{
    if (!more->first)
        return;
    *(queue->first ? &queue->last->next_in_lane : &queue->first) = more->first;
    queue->last = more->last;
    queue->weight += more->weight;
    *more = (struct delivery_queue){0};
}

void queue_hand_back(struct delivery_queue *queue, enum delivery_state state)
{
    for (struct delivery *delivery; (delivery = queue_pop(queue));)
        atomic_store_explicit(&delivery->state, state, memory_order_release);
}

void run_add(struct run *run, struct delivery *delivery)
{
    delivery->next_in_run = NULL;
    *(run->oldest ? &run->newest->next_in_run : &run->oldest) = delivery;
    run->newest = delivery;
}

struct delivery *run_take(struct run *run)
{
    struct delivery *delivery = run->oldest;
    enum delivery_state state = delivery ? delivery->state : DELIVERY_PENDING;
    if (state == DELIVERY_PENDING)
        return NULL;
    run->oldest = delivery->next_in_run;
    run->broken |= state == DELIVERY_DROPPED;
    if (!run->broken)
        run->finished = delivery->resume_at;
    return delivery;
}

void run_rewind(struct run *run, int64_t offset)
{
    run->finished = offset;
    for (struct delivery *delivery = run->oldest; delivery; delivery = delivery->next_in_run)
        delivery->resume_at = offset;
}

bool window_has_room(const size_t *used, size_t topic_count, size_t topic, size_t budget)
{
    size_t share = budget / 2 / topic_count;
    if (used[topic] < share)
        return true;
    size_t borrowed = 0;
    for (size_t i = 0; i < topic_count; i++)
        borrowed += used[i] - MIN(used[i], share);
    return borrowed < budget / 2;
}

#include "agent/track/schedule.h"

/* A binary heap whose places count from 1. */
static struct file **place(const struct tracker *tracker, size_t number)
{
    return &tracker->heap.items[number - 1];
}

static bool goes_before(const struct file *a, const struct file *b)
{
    return a->due != b->due ? a->due < b->due : (int32_t)(a->turn - b->turn) < 0;
}

static void put(struct tracker *tracker, size_t number, struct file *file)
{
    *place(tracker, number) = file;
    file->heap_place = (uint32_t)number;
}

static void settle(struct tracker *tracker, size_t number, struct file *file)
{
    for (; number > 1 && goes_before(file, *place(tracker, number / 2)); number /= 2)
        put(tracker, number, *place(tracker, number / 2));
    for (size_t child; (child = number * 2) <= tracker->heap.count; number = child) {
        if (child < tracker->heap.count && goes_before(*place(tracker, child + 1), *place(tracker, child)))
            child++;
        if (!goes_before(*place(tracker, child), file))
            break;
        put(tracker, number, *place(tracker, child));
    }
    put(tracker, number, file);
}

void schedule_file(struct tracker *tracker, struct file *file, int64_t due)
{
    due = MAX(due, tracker->now);
    if (due == NEVER || (file->heap_place && file->due <= due))
        return;
    file->due = due;
    file->turn = tracker->turns++;
    if (!file->heap_place) {
        VEC_PUSH(&tracker->heap, file);
        file->heap_place = (uint32_t)tracker->heap.count;
    }
    settle(tracker, file->heap_place, file);
}

void schedule_cancel(struct tracker *tracker, struct file *file)
{
    if (!file->heap_place)
        return;
    struct file *last = tracker->heap.items[--tracker->heap.count];
    if (last != file)
        settle(tracker, file->heap_place, last);
    file->heap_place = 0;
}

int64_t schedule_next_due(const struct tracker *tracker)
{
    return tracker->heap.count ? tracker->heap.items[0]->due : NEVER;
}

struct file *schedule_take(struct tracker *tracker)
{
    if (schedule_next_due(tracker) > tracker->now)
        return NULL;
    struct file *file = tracker->heap.items[0];
    schedule_cancel(tracker, file);
    return file;
}

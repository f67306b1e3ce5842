#include "sink/verify/coverage.h"

/* The first of the ranges that end at or after `offset`. They are nearly always the last few. */
static size_t first_reaching(const range_set *set, int64_t offset)
{
    size_t first = set->count;
    while (first && set->items[first - 1].end >= offset)
        first--;
    return first;
}

static void remove_ranges(range_set *set, size_t from, size_t to)
{
    if (to > from)
        memmove(set->items + from, set->items + to, (set->count - to) * sizeof(struct range));
    set->count -= to - from;
}

static void add_range(range_set *set, struct range range)
{
    size_t first = first_reaching(set, range.start), past = first;
    for (; past < set->count && set->items[past].start <= range.end; past++)
        range =
            (struct range){MIN(range.start, set->items[past].start), MAX(range.end, set->items[past].end)};
    remove_ranges(set, first, past);
    VEC_PUSH(set, range);
    memmove(set->items + first + 1, set->items + first, (set->count - 1 - first) * sizeof range);
    set->items[first] = range;
}

/* After a loss of the agent's state a gap may lie over other documents, so only own bytes count as doubled.
 * A negative gap is an event that began among another stream's; those bytes are not its own either. */
void coverage_add(struct coverage *coverage, int64_t offset, int64_t span, int64_t gap)
{
    struct range own = {MAX(offset, offset - gap), offset + span};
    range_set *held = &coverage->held;
    coverage->documents++;
    if (offset - gap < own.end)
        add_range(&coverage->covered, (struct range){offset - gap, own.end});
    if (own.start >= own.end)
        return;
    remove_ranges(held, 0, first_reaching(held, offset));
    VEC_FOREACH (other, held)
        if (other->start < own.end && own.start < other->end)
            add_range(&coverage->doubled,
                      (struct range){MAX(own.start, other->start), MIN(own.end, other->end)});
    add_range(held, own);
}

/* One byte is no line. It is the line end of an event that was cut before that end was written. */
static void add_hole(range_set *missing, struct range hole)
{
    if (hole.end - hole.start > 1)
        VEC_PUSH(missing, hole);
}

void coverage_missing(const struct coverage *coverage, struct range wanted, range_set *missing)
{
    VEC_FOREACH (range, &coverage->covered) {
        add_hole(missing, (struct range){wanted.start, MIN(range->start, wanted.end)});
        wanted.start = MAX(wanted.start, range->end);
    }
    add_hole(missing, wanted);
}

void coverage_free(struct coverage *coverage)
{
    VEC_FREE(&coverage->covered);
    VEC_FREE(&coverage->doubled);
    VEC_FREE(&coverage->held);
    coverage->documents = 0;
}

/* The 64 bits that a position carries. They are stored: a new layout needs a new version of the state. */
#include "agent/cut/cutter.h"

#include <assert.h>

#define ENCODING_BITS 3
#define LEAD_BITS 22
#define STOP_BITS 3
#define VERDICT_BITS 2
#define PLACES 3

struct bits {
    uint64_t value;
    unsigned used;
};

static void put(struct bits *bits, unsigned width, uint64_t value)
{
    assert(value >> width == 0 && bits->used + width <= 64);
    bits->value |= value << bits->used;
    bits->used += width;
}

static unsigned take(uint64_t *bits, unsigned width)
{
    unsigned value = (unsigned)(*bits & ((1U << width) - 1));
    *bits >>= width;
    return value;
}

uint64_t carry_pack(const struct carry *carry)
{
    struct bits bits = {0};
    put(&bits, ENCODING_BITS, carry->encoding);
    put(&bits, 1, carry->at[0] > 0);
    put(&bits, LEAD_BITS, carry->at[0] + carry->at[1]);
    for (const struct sequel *state = carry->states; state < carry->states + CHANNELS_MAX; state++) {
        put(&bits, STOP_BITS, state->link ? 1 + (state->link - 1) * PLACES + state->place : 0);
        put(&bits, VERDICT_BITS, state->verdict);
        put(&bits, 1, state->foreign);
        put(&bits, RULE_BITS, state->rule);
        put(&bits, MASK_BITS, state->mask);
    }
    return bits.value;
}

struct carry carry_unpack(uint64_t packed)
{
    struct carry carry = {.encoding = take(&packed, ENCODING_BITS) % CHOICES};
    unsigned leader = take(&packed, 1) ? 0 : 1;
    carry.at[leader] = take(&packed, LEAD_BITS);
    for (struct sequel *state = carry.states; state < carry.states + CHANNELS_MAX; state++) {
        unsigned stop = take(&packed, STOP_BITS);
        state->link = stop == 0 ? LINK_NONE : stop <= PLACES ? LINK_SPLIT : LINK_CLOSED_EARLY;
        state->place = stop ? (stop - 1) % PLACES : BETWEEN_LINES;
        state->verdict = take(&packed, VERDICT_BITS);
        state->foreign = take(&packed, 1);
        state->rule = take(&packed, RULE_BITS);
        state->mask = take(&packed, MASK_BITS);
    }
    return carry;
}

#include "dedup/claims.h"

#include "common/hash.h"

#include <assert.h>
#include <endian.h>

/* A slot holds a key's position plus one. */
static uint16_t *find_slot(struct claims *claims, enum claim_kind kind, struct span name)
{
    for (uint64_t at = hash_bytes(name, kind);; at++) {
        uint16_t *slot = &claims->slots[at % LENGTH_OF(claims->slots)];
        if (!*slot)
            return slot;
        const struct claim_key *key = &claims->keys.items[*slot - 1];
        if (key->kind == kind && span_equal(name, (struct span){key->name, key->name_len}))
            return slot;
    }
}

static bool has_twin(const struct claims *claims, const struct claim_key *key, const struct claim *claim)
{
    for (const struct claim *other = &claims->all.items[key->first];;
         other = &claims->all.items[other->next]) {
        if (other->start == claim->start && other->end == claim->end && other->hash == claim->hash)
            return other->distrusted || !claim->distrusted;
        if (!other->next)
            return false;
    }
}

enum claim_fit claims_add(struct claims *claims, enum claim_kind kind, struct span name,
                          const struct file_label *label, struct claim claim)
{
    assert(name.len <= CLAIM_NAME_MAX);
    uint32_t position = (uint32_t)claims->all.count;
    if (position == CLAIMS_MAX)
        return CLAIM_LATER;
    uint16_t *slot = find_slot(claims, kind, name);
    struct claim_key *key;
    if (*slot) {
        key = &claims->keys.items[*slot - 1];
        if (claim.start < claims->all.items[key->last].end)
            return has_twin(claims, key, &claim) ? CLAIM_TWIN : CLAIM_LATER;
        claims->all.items[key->last].next = position;
    } else {
        key = VEC_NEXT(&claims->keys);
        *slot = (uint16_t)++claims->keys.count;
        key->kind = kind;
        key->first = position;
        key->name_len = name.len;
        memcpy(key->name, name.data, name.len);
    }
    key->last = position;
    key->label = *label;
    claim.next = 0;
    VEC_PUSH(&claims->all, claim);
    return CLAIM_ADDED;
}

void claims_clear(struct claims *claims)
{
    claims->all.count = claims->keys.count = 0;
    memset(claims->slots, 0, sizeof claims->slots);
}

void claims_free(struct claims *claims)
{
    VEC_FREE(&claims->all);
    VEC_FREE(&claims->keys);
}

static bool is_done(struct span done, uint64_t hash)
{
    uint64_t stored = htobe64(hash);
    for (size_t at = 0; at + sizeof stored <= done.len; at += sizeof stored)
        if (memcmp(done.data + at, &stored, sizeof stored) == 0)
            return true;
    return false;
}

void claims_judge(struct claims *claims, const struct claim_key *key, uint64_t claimed, struct span done)
{
    /* A file's blocks tile it. After a jump past the mark, the ledger may have forgotten claims. */
    bool forgetful = false;
    for (struct claim *claim = &claims->all.items[key->first];; claim = &claims->all.items[claim->next]) {
        bool above = claim->start >= claimed;
        claim->skipped = above && key->kind == CLAIM_FILE ? claim->start - claimed : 0;
        forgetful |= claim->skipped > 0;
        claim->verdict = claim->distrusted            ? VERDICT_IN_DOUBT
                         : above && !forgetful        ? VERDICT_NEW
                         : is_done(done, claim->hash) ? VERDICT_DUPLICATE
                                                      : VERDICT_IN_DOUBT;
        claimed = MAX(claimed, claim->end);
        if (!claim->next)
            return;
    }
}

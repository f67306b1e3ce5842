/* A batch's claims, grouped by ledger key, and the verdict on each. No I/O. */
#pragma once

#include "common/bytes.h"

#define CLAIMS_MAX 4096
#define CLAIM_NAME_MAX 36
/* How many done blocks an entry remembers. */
#define DONE_HASHES_MAX 64

enum claim_kind {
    CLAIM_FILE,      /* bytes of a file; its blocks tile it */
    CLAIM_PARTITION, /* offsets of a partition, for other producers' records without an id */
    CLAIM_ID,        /* one event id, as the range [0, 1) with the hash 0 */
};

enum verdict { VERDICT_NEW, VERDICT_DUPLICATE, VERDICT_IN_DOUBT };

/* What an entry says of its file, for `verify`. */
struct file_label {
    struct span host;
    struct span path;
    struct span index;
    struct span topic;
};

struct claim {
    uint64_t start;
    uint64_t end;
    uint64_t hash;
    bool distrusted; /* in doubt whatever the ledger says */

    enum verdict verdict;
    uint64_t skipped; /* how far above the claimed mark it starts */
    uint32_t next;    /* the key's next claim, or 0 */
};

struct claim_key {
    enum claim_kind kind;
    char name[CLAIM_NAME_MAX];
    size_t name_len;
    struct file_label label;
    uint32_t first;
    uint32_t last;
};

/* Zeroed is empty. One key's claims ascend and never overlap, so the batch holds each document id once. */
struct claims {
    VEC(struct claim) all;
    VEC(struct claim_key) keys;
    uint16_t slots[2 * CLAIMS_MAX];
};

enum claim_fit {
    CLAIM_ADDED,
    CLAIM_TWIN,  /* the batch has the same already */
    CLAIM_LATER, /* it must wait for the next batch */
};

/* Borrows what `label` points to. */
enum claim_fit claims_add(struct claims *claims, enum claim_kind kind, struct span name,
                          const struct file_label *label, struct claim claim);
void claims_clear(struct claims *claims);
void claims_free(struct claims *claims);

/* Judges a key's claims in order, by what its entry held before: the claimed mark, and the hashes of done
 * blocks as eight big-endian bytes each. */
void claims_judge(struct claims *claims, const struct claim_key *key, uint64_t claimed, struct span done);

/* The ledger: what a consumer group has claimed and done, in Redis. See docs/design.md for what is stored.
 * A ledger belongs to one thread. After a failure, redis.error holds the cause, and any call may be repeated.
 */
#pragma once

#include "dedup/claims.h"
#include "dedup/redis.h"

#include <uuid/uuid.h>

struct ledger {
    struct redis redis;

    /* Private. */
    const char *group;
    struct redis_script script;
    struct buf key_prefixes[CLAIM_ID + 1];
    struct redis_words words;
    struct buf argument;
};

/* Borrows both, and connects on first use. */
void ledger_open(struct ledger *ledger, const struct redis_config *config, const char *group);
void ledger_close(struct ledger *ledger);

/* Raises the claimed marks and gives every claim its verdict. */
MUST_CHECK bool ledger_claim(struct ledger *ledger, struct claims *claims);
MUST_CHECK bool ledger_mark_done(struct ledger *ledger, const struct claims *claims);

/* A file's entry. Bytes below `done` may still be missing, if records came out of order or never came. */
struct ledger_file {
    uuid_t id;
    uint64_t claimed;        /* the highest end of a block claimed */
    uint64_t done;           /* the highest end of a block done */
    int64_t time_ns;         /* of the last claim or done mark, by that sink's clock */
    int64_t began_ns;        /* of the claim of byte 0, or 0 if that was before this entry */
    struct file_label label; /* of the last block */
};

/* Visits the group's files in no order; one may come twice. What `file` points to lasts for the call. */
MUST_CHECK bool ledger_list_files(struct ledger *ledger,
                                  void (*visit)(const struct ledger_file *file, void *context),
                                  void *context);

/* Takes a batch through: claim, look up what is in doubt, create, write dead letters, mark done.
 * A courier is a lane's connections and buffers, and belongs to that lane's thread. It never sleeps: an
 * errand that cannot go on is handed back, and resumes where it stood. */
#pragma once

#include "common/clock.h"
#include "dedup/ledger.h"
#include "sink/bulk_reply.h"
#include "sink/dead_letter.h"

/* What the consumer and all lanes share. */
struct shared {
    const struct sink_config *config;
    struct targets targets;
    atomic_uint generation; /* rises when the partitions are revoked */
    atomic_bool abandon;    /* the sink is stopping, and waits for no answer */
    int64_t verdict_life;
    int64_t replay_began_at; /* 0 unless replaying */
    bool dead_letters;       /* the replay reads the dead-letter topic */
};

/* Where the work on a batch stands. Zeroed is the start. */
struct progress_marks {
    bool claimed;
    bool distrusts_unrefreshed; /* somebody may just have deleted these documents */
    bool is_old_doubt;          /* in a replay: it arose when that began */
    bool sifted;                /* searched once, ahead of the refresh */
    bool lookup_was_slow;
    bool wrote;
    int64_t judged_at;
    int64_t doubted_at;
    size_t unchecked;  /* documents in doubt that are about to be sent without a lookup */
    unsigned failures; /* in a row, with nothing gained */
    unsigned hang_ups;
};

struct errand {
    struct batch batch;
    struct progress_marks marks;
    struct buf cause; /* of STEP_FAILED */
    int64_t wait;     /* of STEP_WAIT */
};

enum step {
    STEP_DONE,
    STEP_AGAIN,  /* there is more to do at once */
    STEP_WAIT,   /* for a shared refresh */
    STEP_FAILED, /* back off and resume */
    STEP_REVOKED,
};

struct sent_document {
    struct document *document;
    struct target *target;
};

struct courier {
    struct shared *shared;
    struct ledger ledger;
    struct search *search;
    struct builder *builder;
    struct dead_letter_writer dead_letters;
    struct buf body;
    struct buf path;
    VEC(struct sent_document) sent;
    size_t bulk_limit; /* lowered when a request is too large for the server */
    int64_t bulk_limit_lowered_at;
    struct map replayed; /* how far a replay has written each ledger key since `replayed_since` */
    int64_t replayed_since;
};

void courier_open(struct courier *courier, struct shared *shared, size_t lane_number);
void courier_close(struct courier *courier);

/* Never returns STEP_AGAIN. */
enum step courier_advance(struct courier *courier, struct errand *errand);

static inline bool errand_is_revoked(const struct shared *shared, const struct errand *errand)
{
    return errand->batch.deliveries.first->generation != shared->generation;
}

static inline void errand_doubt_from_now(struct errand *errand)
{
    errand->marks.doubted_at = clock_now();
    errand->marks.sifted = errand->marks.is_old_doubt = false;
}

/* The steps, for courier.c. Each settles some documents of one stage. */
enum step look_up_doubted(struct courier *courier, struct errand *errand);
enum step create_unsent(struct courier *courier, struct errand *errand);
/* Whether the way that writes take is open, asked with a request that writes nothing. */
bool bulk_endpoint_answers(struct courier *courier);

/* True once a minute. A sink that ships its own log must not feed itself with notices of refusals. */
bool notice_is_due(_Atomic int64_t *next_at);

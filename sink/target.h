/* The indices that the sink writes to, and what all lanes share about each. Any lane may call. */
#pragma once

#include "sink/config.h"

#include <pthread.h>

#define TEMPLATE_PRIORITY 150

struct target {
    char *name;
    uint64_t name_hash;
    _Atomic int64_t template_seen_at; /* 0 until it has been installed */
    _Atomic int64_t lookups_failing_since;
    _Atomic int64_t refreshed_from; /* when the last refresh that succeeded began */
    _Atomic int64_t next_refresh_at;
    _Atomic int64_t next_refusal_notice_at;
    _Atomic int64_t next_unchecked_notice_at;
    atomic_bool template_forbidden;
};

struct targets {
    pthread_mutex_t lock;
    struct map by_name;
    atomic_size_t count;
};

/* The target lasts until targets_free(). */
struct target *targets_get(struct targets *targets, struct span name);
void targets_free(struct targets *targets);

/* Installs the template before the first write, and again if it has gone. On false, `cause` says why. */
MUST_CHECK bool target_prepare(struct targets *targets, struct target *target,
                               const struct sink_config *config, struct search *search, struct buf *cause);

struct template_options;
/* Asks which product and version the server is. On false, `cause` says why. */
MUST_CHECK bool detect_server(struct search *search, struct template_options *options, struct buf *cause);
/* Puts a template, doing without the field types that the server lacks. Returns the last reply. */
struct search_reply put_template(struct search *search, const char *name, struct template_options *options);

/* The commands that look after a sink's servers: check, setup and status. */
#pragma once

#include "common/checkup.h"
#include "sink/config.h"

extern const struct cli_command check_command, setup_command, status_command;

#define ADMIN_REQUEST_TIMEOUT 30000

struct index_patterns {
    VEC(char *) list;
};

/* The distinct indices that the sink may write to: for these `sources` (names joined by commas), or with
 * wildcards if that is NULL. */
struct index_patterns index_patterns_of(const struct sink_config *config, const char *sources);
void index_patterns_free(struct index_patterns *patterns);
/* Appends them as a JSON array. */
void index_patterns_add_json(const struct index_patterns *patterns, struct buf *out);

/* Adds a finding that says what was tried, what the server answered and `advice`, which may be "". */
void checkup_add_reply(struct checkup *checkup, enum finding finding, const char *subject, const char *tried,
                       const struct search_reply *reply, const char *advice);

void check_redis(struct checkup *checkup, const struct sink_config *config);
void check_search(struct checkup *checkup, const struct sink_config *config);

/* A client that has the group's id and never joins it. Returns NULL with the cause in `error`. */
rd_kafka_t *group_observer_open(const struct sink_kafka_config *config, struct kafka_link *link,
                                struct buf *error);
void group_observer_close(rd_kafka_t *client);

/* What both programs' `check` commands share: the list of findings, and the trials of Kafka. One thread. */
#pragma once

#include "common/cli.h"
#include "common/kafka.h"

#define CHECKUP_OPTIONS                               \
    {                                                 \
        {"offline", NULL, "Check the config alone."}, \
        {                                             \
            "json", NULL, "Print JSON."               \
        }                                             \
    }

enum finding { FINDING_OK, FINDING_WARNING, FINDING_FAILED };

struct checkup;

struct checkup *checkup_new(bool as_json);
/* Prints the findings, frees them and returns the exit status. */
int checkup_finish(struct checkup *checkup);

/* Loads the config and, unless --offline, passes it to `try_servers`. Returns the exit status. */
int checkup_run(const struct cli_args *args, const struct conf_table *table,
                void (*try_servers)(struct checkup *checkup, const void *config));

/* A finding that is not FINDING_OK says how to fix it. */
void checkup_add(struct checkup *checkup, enum finding finding, const char *subject, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Zero it. */
struct kafka_trial {
    struct checkup *checkup;
    struct kafka_link link;
    rd_kafka_t *client;
    rd_kafka_resp_err_t delivery;
    bool delivered;
};

/* Connects as a producer and adds the finding. Returns false if there is no point in going on. */
bool kafka_trial_open(struct kafka_trial *trial, struct checkup *checkup, const struct kafka_config *config);
void kafka_trial_close(struct kafka_trial *trial);

enum topic_use { TOPIC_FOR_WRITING, TOPIC_FOR_READING };

/* Tries a topic without creating it or adding to it, and adds the findings. Returns whether it exists.
 * Permission to read is left to the caller. */
bool kafka_trial_topic(struct kafka_trial *trial, const char *topic, enum topic_use use);

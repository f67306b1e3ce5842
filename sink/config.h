/* The sink's config. Read-only once loaded, so all threads share it. */
#pragma once

#include "common/kafka.h"
#include "common/log.h"
#include "common/metrics.h"
#include "dedup/redis.h"
#include "sink/parse/parsers.h"
#include "sink/search.h"

#define LANES_MAX 64

/* Where the records of other producers carry their event id: at most one of these. */
struct event_id_config {
    struct conf_list fields;
    const char *header;
    bool key;
};

struct topic_config {
    const char *name;
    const char *index; /* once loaded, never NULL */
    const char *parser;
    struct event_id_config id;
};

struct sink_kafka_config {
    struct kafka_config client;
    const char *group;
    CONF_SECTIONS_OF(struct topic_config) topics;
    const char *dead_letter_topic; /* once loaded, never NULL */
};

struct sink_config {
    struct sink_kafka_config kafka;
    struct redis_config redis;
    struct search_config elasticsearch;
    parser_list parsers;
    int64_t lanes; /* once loaded, never 0 */
    struct log_config log;
    struct metrics_config metrics;
};

extern const struct conf_table sink_table;

/* NULL if the sink does not read it. */
const struct topic_config *config_find_topic(const struct sink_config *config, struct span name);

/* agent.yaml. */
#pragma once

#include "agent/cut/config.h"
#include "agent/producer.h"
#include "common/log.h"
#include "common/metrics.h"

enum start_at { START_AT_BEGINNING, START_AT_END };

struct source {
    const char *name;
    struct conf_list paths;
    struct conf_list exclude;
    const char *topic; /* kafka.topic where the source names none */
    const char *parser;
    struct conf_pairs fields;
    int start_at;
    int64_t ignore_older;
    int64_t rate_limit;
    int64_t flush_after;
    struct cut_config cut;
};

struct agent_config {
    const char *state_dir;
    const char *host_name;
    struct producer_config kafka;
    CONF_SECTIONS_OF(struct source) sources;
    int64_t rescan_interval;
    int64_t rotate_wait;
    const char *logrotate_config;
    int64_t max_held_bytes;
    int64_t shutdown_timeout;
    struct metrics_config metrics;
    struct log_config log;
};

extern const struct conf_table source_table;
extern const struct conf_table agent_table;

/* GLOB_WANTED and GLOB_LEADS_ON, for an absolute path. */
unsigned source_selects(const struct source *source, const char *path);

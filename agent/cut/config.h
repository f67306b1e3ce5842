/* The keys of a source that decide how its files are cut into events. */
#pragma once

#include "agent/cut/cut.h"

#define CONTAINER_FIELDS_MAX 8

struct multiline_config {
    int preset;
    const char *start;
    const char *continuation;
    int64_t timeout;
    struct pattern *start_pattern;
    struct pattern *continuation_pattern;
};

struct cut_config {
    const char *encoding;
    struct multiline_config multiline;
    bool container;
    struct conf_list include_lines;
    struct conf_list exclude_lines;
    struct conf_list redact;
    int64_t max_event_size;
    struct cutter *cutter; /* set by cut_config_check() */
};

extern const struct conf_table multiline_table;

#define CUT_AT(section, member, key, conf_type) \
    .type = (conf_type), .offset = offsetof(section, member) + offsetof(struct cut_config, key)

/* Rows for the table of a section that holds a struct cut_config as `member`. */
/* clang-format off */
#define CUT_KEYS(section, member)                                                                          \
    {"encoding", CUT_AT(section, member, encoding, CONF_STRING),                                           \
     .help = "The files' encoding, as `iconv -l` names it, if it is not UTF-8. A byte order mark wins."},  \
    {"multiline", CUT_AT(section, member, multiline, CONF_SECTION), .table = &multiline_table,             \
     .help = "Joins the lines of a stack trace or the like into one event. A lone value is the preset."},  \
    {"container", CUT_AT(section, member, container, CONF_BOOL), .fallback = "false",                      \
     .help = "Reads the files as a container runtime's: CRI or Docker's json-file."},                      \
    {"include_lines", CUT_AT(section, member, include_lines, CONF_LIST),                                   \
     .help = "Only events that match one of these patterns are shipped."},                                 \
    {"exclude_lines", CUT_AT(section, member, exclude_lines, CONF_LIST),                                   \
     .help = "Events that match one of these patterns are not shipped."},                                  \
    {"redact", CUT_AT(section, member, redact, CONF_LIST),                                                 \
     .help = "What these patterns match becomes `[REDACTED]` before it leaves the host."},                 \
    {"max_event_size", CUT_AT(section, member, max_event_size, CONF_SIZE), .fallback = "512KiB",           \
     .min = KIB, .max = 768 * KIB, .help = "A longer event is shipped in pieces, flagged `split`."}
/* clang-format on */

/* For the section's check. The config owns the cutter. */
bool cut_config_check(struct cut_config *config, struct conf_check *check);

/* Pod, namespace and container as far as the path tells them. The values lie in `path`. */
size_t container_path_fields(const char *path, struct field fields[CONTAINER_FIELDS_MAX]);

/* The programs' own log: one escaped line per event on standard error. Any thread may call.
 * An error names action, object and cause, and quotes neither log content nor secrets. */
#pragma once

#include "common/bytes.h"
#include "conf/conf.h"

enum log_level { LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_DEBUG };
enum log_format { LOG_AS_TEXT, LOG_AS_JSON };

struct log_config {
    int level;
    int format;
};

extern const struct conf_table log_table;

void log_configure(const struct log_config *config);

/* Each call site has its own allowance, so one noisy cause cannot hide the others. */
struct log_site {
    int64_t refilled_at;
    unsigned spent;
    unsigned suppressed;
};

void log_write(struct log_site *site, enum log_level level, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_at(level, ...)                        \
    do {                                          \
        static struct log_site log_site;          \
        log_write(&log_site, level, __VA_ARGS__); \
    } while (0)
#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_at(LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)

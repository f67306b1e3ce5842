/* Prometheus metrics and the health endpoints. A module defines its metrics at file scope, and any thread
 * updates them; do so per block or batch, not per line.
 *
 *     COUNTER(retries, "logonce_sink_retries_total", "Bulk requests sent again.");
 *     GAUGE(lag, "logonce_sink_lag_records", "Records not yet finished.", "topic", "partition");
 *
 *     metric_add(&retries, 1);
 *     series_set(metric_series(&lag, topic, "3"), 42);
 *
 * A metric whose name has "_seconds" in it is given in milliseconds, like every duration here. */
#pragma once

#include "common/map.h"
#include "conf/conf.h"

#include <stdatomic.h>

/* Past this many, further label values share one series, labelled "other". */
#define METRIC_SERIES_MAX 1000

struct series {
    _Atomic int64_t value;
    bool hidden;
};

struct metric {
    const char *name;
    const char *help;
    const char *labels[2];
    const char *type;
    struct series unlabelled;
    struct map labelled;
    struct metric *next;
};

/* After the name come the help sentence and up to two label names. */
#define COUNTER(variable, name, ...) METRIC(variable, "counter", name, __VA_ARGS__, NULL)
#define GAUGE(variable, name, ...) METRIC(variable, "gauge", name, __VA_ARGS__, NULL)
#define METRIC(variable, metric_type, metric_name, metric_help, ...)       \
    static struct metric variable;                                         \
    __attribute__((constructor)) static void register_##variable(void)     \
    {                                                                      \
        metric_register(&(variable), (const char *const[3]){__VA_ARGS__}); \
    }                                                                      \
    static struct metric variable = {.name = (metric_name), .help = (metric_help), .type = (metric_type)}

void metric_register(struct metric *metric, const char *const labels[2]);

/* Finds or makes a series, under a lock. The pointer lasts for ever, so it may be kept. `second` is NULL for
 * a metric with one label. Make a counter's known series at start, so that they are scraped as 0. */
struct series *metric_series(struct metric *metric, const char *first, const char *second);
/* Hides every series (of partitions that moved away, say) until metric_series() names it again. */
void metric_hide_series(struct metric *metric);

static inline void series_add(struct series *series, int64_t amount)
{
    atomic_fetch_add_explicit(&series->value, amount, memory_order_relaxed);
}

static inline void series_set(struct series *series, int64_t value)
{
    atomic_store_explicit(&series->value, value, memory_order_relaxed);
}

static inline void metric_add(struct metric *metric, int64_t amount)
{
    series_add(&metric->unlabelled, amount);
}

static inline void metric_set(struct metric *metric, int64_t value)
{
    series_set(&metric->unlabelled, value);
}

/* Appends every metric in Prometheus's text format. */
void metrics_render(struct buf *out);

struct metrics_config {
    const char *listen; /* NULL: no listener */
    int64_t stall_after;
};

extern const struct conf_table metrics_table;

/* Starts, moves or stops the listener of /metrics, /healthz and /readyz. It keeps nothing of `config`.
 * On false, which is logged, the old listener stays. Main thread only, after service_catch_signals(). */
MUST_CHECK bool metrics_configure(const struct metrics_config *config);
void metrics_stop(void);

/* The main loop calls this at least every 15 s; it is cheap. `trouble_lasted` and `cause` are as
 * trouble_describe() gives them. /readyz fails until `started` and during any trouble. /healthz fails once
 * the trouble has lasted `stall_after`, or when these calls stop. */
void metrics_report_health(bool started, int64_t trouble_lasted, struct span cause);

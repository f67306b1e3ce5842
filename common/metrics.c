/* The registry of metrics, and their text format. */
#include "common/metrics.h"

#include "common/escape.h"

#include <inttypes.h>
#include <pthread.h>

#define LABEL_VALUE_MAX 256

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct metric *all_metrics; /* sorted by name */

void metric_register(struct metric *metric, const char *const labels[2])
{
    memcpy(metric->labels, labels, sizeof metric->labels);
    struct metric **place = &all_metrics;
    while (*place && strcmp((*place)->name, metric->name) < 0)
        place = &(*place)->next;
    metric->next = *place;
    *place = metric;
}

static void add_label(struct buf *out, const char *name, const char *value)
{
    AUTO_BUF clean = {0};
    escape_terminal(&clean, (struct span){value, strnlen(value, LABEL_VALUE_MAX)});
    buf_printf(out, "%s%s=\"", out->len ? "," : "", name);
    for (size_t i = 0; i < clean.len; i++) {
        if (clean.data[i] == '\\' || clean.data[i] == '"')
            buf_add_char(out, '\\');
        buf_add_char(out, clean.data[i]);
    }
    buf_add_char(out, '"');
}

/* A series' key is its labels as they are printed. */
static struct series *find_series(struct metric *metric, const char *first, const char *second, bool may_add)
{
    AUTO_BUF key = {0};
    add_label(&key, metric->labels[0], first);
    if (metric->labels[1])
        add_label(&key, metric->labels[1], second);
    struct series *series = map_get(&metric->labelled, buf_span(&key));
    if (!series && may_add)
        map_put(&metric->labelled, buf_span(&key), series = xcalloc(1, sizeof *series));
    return series;
}

struct series *metric_series(struct metric *metric, const char *first, const char *second)
{
    pthread_mutex_lock(&lock);
    struct series *series = find_series(metric, first, second, metric->labelled.count < METRIC_SERIES_MAX);
    if (!series)
        series = find_series(metric, "other", "other", true);
    series->hidden = false;
    pthread_mutex_unlock(&lock);
    return series;
}

void metric_hide_series(struct metric *metric)
{
    pthread_mutex_lock(&lock);
    MAP_FOREACH (entry, &metric->labelled)
        ((struct series *)entry->value)->hidden = true;
    pthread_mutex_unlock(&lock);
}

static void render_series(struct buf *out, const struct metric *metric, const char *labels,
                          const struct series *series)
{
    if (series->hidden)
        return;
    buf_printf(out, "%s%s%s%s ", metric->name, *labels ? "{" : "", labels, *labels ? "}" : "");
    if (strstr(metric->name, "_seconds"))
        buf_printf(out, "%.3f\n", (double)series->value / 1000);
    else
        buf_printf(out, "%" PRId64 "\n", series->value);
}

void metrics_render(struct buf *out)
{
    pthread_mutex_lock(&lock);
    for (const struct metric *metric = all_metrics; metric; metric = metric->next) {
        buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
                   metric->type);
        if (!metric->labels[0])
            render_series(out, metric, "", &metric->unlabelled);
        MAP_FOREACH (entry, &metric->labelled)
            render_series(out, metric, entry->key, entry->value);
    }
    pthread_mutex_unlock(&lock);
}

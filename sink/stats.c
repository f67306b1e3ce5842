#include "sink/stats.h"

#include "common/metrics.h"

COUNTER(records, "logonce_sink_records_total", "Kafka records finished.");
COUNTER(bytes, "logonce_sink_bytes_total", "Bytes of Kafka records finished, uncompressed.");
COUNTER(verdicts, "logonce_sink_verdicts_total", "Records by the ledger's verdict.", "verdict");
COUNTER(documents, "logonce_sink_documents_total",
        "Documents indexed, indexed as plain text after a refusal, or found present already.", "outcome");
COUNTER(dead_letters, "logonce_sink_dead_letters_total", "Events and records that could not be indexed.");
COUNTER(unchecked, "logonce_sink_unchecked_documents_total",
        "Documents in doubt that were indexed without a lookup, because lookups kept failing.");
COUNTER(unparsed, "logonce_sink_unparsed_documents_total", "Documents built from text that did not parse.");
COUNTER(empty, "logonce_sink_empty_records_total", "Records without a value.");
COUNTER(retries, "logonce_sink_retries_total", "Attempts at a batch that failed and were repeated.");
COUNTER(lookups, "logonce_sink_lookups_total", "Searches for documents in doubt.");
COUNTER(lost_records, "logonce_sink_lost_records_total", "Records that Kafka removed before they were read.");
COUNTER(lost_bytes, "logonce_sink_lost_bytes_total",
        "Bytes of log files known to have been in such records.");

static struct {
    const char *name; /* and the label, where the metric has one */
    struct metric *metric;
    struct series *series;
} stats[STAT_COUNT] = {
    [STAT_RECORDS] = {.name = "records", .metric = &records},
    [STAT_BYTES] = {.name = "bytes", .metric = &bytes},
    [STAT_NEW] = {.name = "new", .metric = &verdicts},
    [STAT_DUPLICATE] = {.name = "duplicate", .metric = &verdicts},
    [STAT_IN_DOUBT] = {.name = "in_doubt", .metric = &verdicts},
    [STAT_INDEXED] = {.name = "indexed", .metric = &documents},
    [STAT_PLAIN_TEXT] = {.name = "plain_text", .metric = &documents},
    [STAT_PRESENT] = {.name = "present", .metric = &documents},
    [STAT_DEAD_LETTERS] = {.name = "dead_letters", .metric = &dead_letters},
    [STAT_UNCHECKED] = {.name = "unchecked", .metric = &unchecked},
    [STAT_UNPARSED] = {.name = "unparsed", .metric = &unparsed},
    [STAT_EMPTY] = {.name = "empty", .metric = &empty},
    [STAT_RETRIES] = {.name = "retries", .metric = &retries},
    [STAT_LOOKUPS] = {.name = "lookups", .metric = &lookups},
    [STAT_LOST_RECORDS] = {.name = "lost_records", .metric = &lost_records},
    [STAT_LOST_BYTES] = {.name = "lost_bytes", .metric = &lost_bytes},
};

void stats_start(void)
{
    for (size_t i = 0; i < STAT_COUNT; i++) {
        struct metric *metric = stats[i].metric;
        stats[i].series =
            metric->labels[0] ? metric_series(metric, stats[i].name, NULL) : &metric->unlabelled;
    }
}

void stat_add(enum statistic stat, int64_t amount)
{
    series_add(stats[stat].series, amount);
}

int64_t stat_value(enum statistic stat)
{
    return stats[stat].series->value;
}

const char *stat_name(enum statistic stat)
{
    return stats[stat].name;
}

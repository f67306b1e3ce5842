/* `logonce-sink dead-letters`. */
#include "common/clock.h"
#include "common/table.h"
#include "common/timestamp.h"
#include "sink/dead_letter.h"
#include "sink/message.h"
#include "sink/reader.h"
#include "sink/run.h"

#define DEFAULT_LIMIT 100
#define READ_TIMEOUT (30 * SECONDS)

static void add_row(struct report *report, const rd_kafka_message_t *message)
{
    AUTO_BUF time = {0};
    int64_t stamp = rd_kafka_message_timestamp(message, NULL);
    buf_add_timestamp(&time, MIN(MAX(stamp, 0), INT64_MAX / NS_PER_MS) * NS_PER_MS);
    report_text(report, buf_span(&time));
    struct origin origin = {.topic = SPAN("")};
    dead_letter_origin(message, &origin);
    report_text(report, origin.topic);
    report_number(report, origin.partition);
    report_number(report, origin.offset);

    struct block block;
    struct field fields[BLOCK_FIELDS_MAX];
    struct event_reader events = {0};
    struct event event;
    CLEANUP(json_storage_free) struct json_storage storage = {0};
    if (message_decode(message, &block, fields, &storage) == RECORD_BLOCK)
        events = block_events(&block);
    if (event_next(&events, &event)) {
        report_text(report, block.host);
        report_text(report, block.path);
        report_number(report, (int64_t)event.offset);
    } else {
        for (int i = 0; i < 3; i++)
            report_none(report);
    }
    report_size(report, (int64_t)message->len);
    report_text(report, message_header(message, DEAD_INDEX_HEADER));
    report_text(report, message_header(message, DEAD_REASON_HEADER));
}

/* Returns how many there are, or -1 with the cause in `error`. */
static int64_t read_letters(rd_kafka_t *client, rd_kafka_topic_partition_list_t *unread, uint64_t limit,
                            struct report *report, struct buf *error)
{
    rd_kafka_assign(client, unread);
    uint64_t count = 0;
    while (unread->cnt) {
        rd_kafka_message_t *message = rd_kafka_consumer_poll(client, READ_TIMEOUT);
        if (!message) {
            buf_add(error, SPAN("cannot read the dead letters: Kafka does not answer"));
            return -1;
        }
        if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
            rd_kafka_topic_partition_list_del(unread, rd_kafka_topic_name(message->rkt), message->partition);
        else if (message->err)
            buf_printf(error, "cannot read the dead letters: %s", rd_kafka_message_errstr(message));
        else if (count++ < limit)
            add_row(report, message);
        rd_kafka_message_destroy(message);
        if (error->len)
            return -1;
    }
    return (int64_t)count;
}

static bool print_letters(rd_kafka_t *client, const char *topic, int64_t since_ms, uint64_t limit,
                          bool as_json, struct buf *error)
{
    AUTO_PARTITIONS *unread = rd_kafka_topic_partition_list_new(0);
    if (!reader_select(client, topic, since_ms, unread, error))
        return false;
    struct report *report = report_new(as_json);
    report_table(report, "dead_letters",
                 COLUMNS("time", "topic", "partition", "offset", "host", "path", "file_offset", "size",
                         "index", "reason"));
    int64_t count = read_letters(client, unread, limit, report, error);
    if (count < 0) {
        AUTO_BUF unused = {0};
        report_finish(report, &unused);
        return false;
    }
    report_fact(report, "total");
    report_number(report, count);
    if ((uint64_t)count > limit)
        report_note(report, "The first %" PRIu64 " are shown; --limit and --since choose others.", limit);
    report_print(report);
    return true;
}

static int list_dead_letters(const struct cli_args *args)
{
    int64_t since_ms;
    uint64_t limit = DEFAULT_LIMIT;
    if (cli_value(args, "limit") && !span_to_u64(span_of(cli_value(args, "limit")), &limit))
        return cli_refuse(args, "--limit takes a number");
    struct sink_config *config =
        read_moment(args, "since", &since_ms) ? conf_load_or_explain(&sink_table, args->config_path) : NULL;
    if (!config)
        return EXIT_USAGE;
    AUTO_BUF error = {0};
    struct kafka_link link = {.silent = true};
    rd_kafka_t *client = reader_new(&config->kafka, false, &link, NULL, &error);
    bool printed = client && print_letters(client, config->kafka.dead_letter_topic, since_ms, limit,
                                           cli_flag(args, "json"), &error);
    if (!printed)
        log_error("%s", buf_text(&error));
    if (client)
        rd_kafka_destroy(client);
    conf_free(config);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct cli_command dead_letters_command = {
    .name = "dead-letters",
    .help = "List what could not be indexed, with the reason. A replay leaves it in the list.",
    .run = list_dead_letters,
    .options = {{"since", "WHEN", "Only those of this long ago (1h) or this time, and later."},
                {"limit", "N", "Show this many; the default is 100."},
                {"json", NULL, "Print JSON."}}};

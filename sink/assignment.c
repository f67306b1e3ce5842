#include "sink/assignment.h"

#include "common/clock.h"
#include "sink/reader.h"
#include "sink/stats.h"

#define COMMITTED_TIMEOUT (5 * SECONDS)
/* Commits fail for a moment in every rebalance. */
#define COMMIT_TROUBLE_AFTER (15 * SECONDS)
/* A commit's metadata is this, then the partition's `born_by`. */
#define METADATA_PREFIX "logonce1 "

void assignment_open(struct assignment *assignment, rd_kafka_t *client, const struct topic_config *topics,
                     size_t count, int wake_fd)
{
    assignment->client = client;
    assignment->topics = xcalloc(count, sizeof *assignment->topics);
    assignment->weights = xcalloc(count, sizeof *assignment->weights);
    assignment->topic_count = count;
    for (size_t i = 0; i < count; i++)
        assignment->topics[i].config = &topics[i];
    assignment->commit_replies = rd_kafka_queue_new(client);
    rd_kafka_queue_io_event_enable(assignment->commit_replies, wake_fd, &(uint64_t){1}, sizeof(uint64_t));
}

void assignment_close(struct assignment *assignment)
{
    assignment_give_up(assignment);
    assignment_collect(assignment);
    for (struct delivery *spare; (spare = assignment->spares); free(spare))
        assignment->spares = spare->next_in_run;
    for (size_t i = 0; i < assignment->topic_count; i++)
        VEC_FREE(&assignment->topics[i].by_number);
    VEC_FREE(&assignment->partitions);
    VEC_FREE(&assignment->retired);
    free(assignment->topics);
    free(assignment->weights);
    rd_kafka_queue_io_event_enable(assignment->commit_replies, -1, NULL, 0);
    rd_kafka_queue_destroy(assignment->commit_replies);
}

struct topic_state *assignment_topic(struct assignment *assignment, const char *name)
{
    for (size_t i = 0; i < assignment->topic_count; i++)
        if (strcmp(name, assignment->topics[i].config->name) == 0)
            return &assignment->topics[i];
    return NULL;
}

struct partition *assignment_find(struct assignment *assignment, const char *topic, int32_t number)
{
    const struct topic_state *state = assignment_topic(assignment, topic);
    return state && (size_t)number < state->by_number.count ? state->by_number.items[number] : NULL;
}

static void add_partition(struct assignment *assignment, const rd_kafka_topic_partition_t *place)
{
    struct topic_state *topic = assignment_topic(assignment, place->topic);
    if (!topic)
        return;
    struct partition *partition = xmalloc(sizeof *partition);
    *partition = (struct partition){.topic = topic->config,
                                    .topic_number = (size_t)(topic - assignment->topics),
                                    .number = place->partition,
                                    .run = {.finished = NO_OFFSET},
                                    .first = NO_OFFSET,
                                    .next = MAX(place->offset, NO_OFFSET),
                                    .committed = NO_OFFSET,
                                    .end = NO_OFFSET,
                                    .asked_end = NO_OFFSET};
    while (topic->by_number.count <= (size_t)place->partition)
        VEC_PUSH(&topic->by_number, NULL);
    topic->by_number.items[place->partition] = partition;
    topic->missing = false;
    VEC_PUSH(&assignment->partitions, partition);
}

static void read_commit(struct partition *partition, const rd_kafka_topic_partition_t *commit)
{
    partition->committed = commit->offset;
    if (partition->next == NO_OFFSET)
        partition->next = commit->offset;
    struct span metadata = {commit->metadata, commit->metadata_size};
    uint64_t born_by;
    if (span_starts_with(metadata, SPAN(METADATA_PREFIX)) &&
        span_to_u64(span_after(metadata, SPAN(METADATA_PREFIX).len), &born_by))
        partition->born_by = (int64_t)born_by;
}

void assignment_take(struct assignment *assignment, const rd_kafka_topic_partition_list_t *list)
{
    for (int i = 0; i < list->cnt; i++)
        add_partition(assignment, &list->elems[i]);
    AUTO_PARTITIONS *commits = rd_kafka_topic_partition_list_copy(list);
    if (!list->cnt || rd_kafka_committed(assignment->client, commits, COMMITTED_TIMEOUT))
        return;
    for (int i = 0; i < commits->cnt; i++) {
        const rd_kafka_topic_partition_t *commit = &commits->elems[i];
        struct partition *partition = assignment_find(assignment, commit->topic, commit->partition);
        if (partition && !commit->err && commit->offset >= 0)
            read_commit(partition, commit);
    }
}

void assignment_give_up(struct assignment *assignment)
{
    /* The client would remember a pause when the partition comes back. */
    VEC_FOREACH (partition, &assignment->partitions) {
        assignment->topics[(*partition)->topic_number].paused |= (*partition)->at_end;
        (*partition)->at_end = false;
    }
    for (size_t i = 0; i < assignment->topic_count; i++) {
        assignment_pause(assignment, &assignment->topics[i], false);
        assignment->topics[i].by_number.count = 0;
    }
    VEC_FOREACH (partition, &assignment->partitions)
        VEC_PUSH(&assignment->retired, *partition);
    assignment->partitions.count = 0;
    assignment->commits_failing_since = 0;
    trouble_note(&assignment->commit_trouble, NULL);
}

static void report_gap(struct assignment *assignment, struct partition *partition, int64_t offset)
{
    int64_t low, high;
    const char *topic = partition->topic->name;
    /* Offsets also skip over transaction markers and compacted records. */
    if (rd_kafka_get_watermark_offsets(assignment->client, topic, partition->number, &low, &high) ||
        (low = MIN(low, offset)) <= MAX(partition->next, 0))
        return;
    if (partition->next == NO_OFFSET) {
        log_warn("the group has no offset for partition %" PRId32
                 " of %s, and starts at the oldest record kept; "
                 "offsets 0 to %" PRId64 " are gone from Kafka",
                 partition->number, topic, low - 1);
        return;
    }
    partition->after_gap = true;
    stat_add(STAT_LOST_RECORDS, low - partition->next);
    log_error("%" PRId64 " records of %s were removed before they were read: offsets %" PRId64 " to %" PRId64
              " of partition %" PRId32 "; `logonce-sink verify` names the lines",
              low - partition->next, topic, partition->next, low - 1, partition->number);
}

bool assignment_arrive(struct assignment *assignment, struct partition *partition, int64_t offset)
{
    if (offset < partition->next) {
        log_warn("partition %" PRId32 " of %s went back from offset %" PRId64 " to %" PRId64
                 ", as a recreated topic does; reading from there",
                 partition->number, partition->topic->name, partition->next, offset);
        run_rewind(&partition->run, offset);
        partition->replaced = false;
        partition->born_by = 0;
        partition->end = partition->asked_end = partition->first = NO_OFFSET;
    } else if (partition->replaced) {
        return false;
    } else if (offset > partition->next) {
        report_gap(assignment, partition, offset);
    }
    if (partition->first == NO_OFFSET)
        partition->first = offset;
    if (offset > 0 && !partition->born_by)
        partition->born_by = clock_wall_ns() / NS_PER_MS;
    partition->next = offset;
    return true;
}

struct delivery *assignment_add(struct assignment *assignment, struct partition *partition,
                                rd_kafka_message_t *message, size_t weight)
{
    struct delivery *delivery = assignment->spares;
    if (delivery)
        assignment->spares = delivery->next_in_run;
    else
        delivery = xmalloc(sizeof *delivery);
    *delivery = (struct delivery){.message = message,
                                  .topic = partition->topic,
                                  .weight = weight,
                                  .after_gap = partition->after_gap,
                                  .resume_at = message->offset + 1};
    if (message->offset == 0)
        partition->born_by = MAX(rd_kafka_message_timestamp(message, NULL), 1);
    partition->next = message->offset + 1;
    run_add(&partition->run, delivery);
    assignment->weights[partition->topic_number] += weight;
    return delivery;
}

/* Weight is given back in the partition's order, since a record keeps its whole unpacked batch in memory. */
static bool collect_run(struct assignment *assignment, struct partition *partition)
{
    int64_t records = 0, bytes = 0;
    bool any = false;
    for (struct delivery *delivery; (delivery = run_take(&partition->run)); any = true) {
        if (delivery->state == DELIVERY_FINISHED) {
            records++;
            bytes += (int64_t)delivery->message->len;
        }
        assignment->weights[partition->topic_number] -= delivery->weight;
        router_remove(&assignment->router, delivery);
        rd_kafka_message_destroy(delivery->message);
        delivery->next_in_run = assignment->spares;
        assignment->spares = delivery;
    }
    if (records) {
        stat_add(STAT_RECORDS, records);
        stat_add(STAT_BYTES, bytes);
    }
    /* The reader may be past offsets that hold no record. */
    if (!partition->run.oldest && !partition->run.broken && !partition->replaced &&
        partition->first != NO_OFFSET)
        partition->run.finished = partition->next;
    return any;
}

bool assignment_collect(struct assignment *assignment)
{
    bool any = false;
    VEC_FOREACH (partition, &assignment->partitions)
        any |= collect_run(assignment, *partition);
    for (size_t i = assignment->retired.count; i-- > 0;) {
        struct partition *partition = assignment->retired.items[i];
        any |= collect_run(assignment, partition);
        if (partition->run.oldest)
            continue;
        free(partition);
        assignment->retired.items[i] = assignment->retired.items[--assignment->retired.count];
    }
    return any;
}

void assignment_restart(struct assignment *assignment, struct partition *partition)
{
    partition->replaced = true;
    run_rewind(&partition->run, 0);
    AUTO_PARTITIONS *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, partition->topic->name, partition->number)->offset = 0;
    rd_kafka_error_destroy(rd_kafka_seek_partitions(assignment->client, list, 0));
}

void assignment_pause(struct assignment *assignment, struct topic_state *topic, bool paused)
{
    if (topic->paused == paused)
        return;
    topic->paused = paused;
    AUTO_PARTITIONS *list = rd_kafka_topic_partition_list_new(0);
    VEC_FOREACH (partition, &topic->by_number)
        if (*partition && !(*partition)->at_end)
            rd_kafka_topic_partition_list_add(list, topic->config->name, (*partition)->number);
    log_debug("%s %s", paused ? "pausing" : "resuming", topic->config->name);
    (paused ? rd_kafka_pause_partitions : rd_kafka_resume_partitions)(assignment->client, list);
    reader_nudge(assignment->client);
}

void assignment_commit(struct assignment *assignment)
{
    AUTO_PARTITIONS *list = rd_kafka_topic_partition_list_new(0);
    VEC_FOREACH (item, &assignment->partitions) {
        const struct partition *partition = *item;
        if (partition->run.finished == NO_OFFSET || partition->run.finished == partition->committed)
            continue;
        rd_kafka_topic_partition_t *commit =
            rd_kafka_topic_partition_list_add(list, partition->topic->name, partition->number);
        commit->offset = partition->run.finished;
        commit->metadata =
            xasprintf(METADATA_PREFIX "%" PRId64, partition->replaced ? 0 : partition->born_by);
        commit->metadata_size = strlen(commit->metadata);
    }
    if (list->cnt && !rd_kafka_commit_queue(assignment->client, list, assignment->commit_replies, NULL, NULL))
        assignment->commits_under_way++;
}

static void take_commit_reply(struct assignment *assignment, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t error = rd_kafka_event_error(event);
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    for (int i = 0; list && !rd_kafka_event_error(event) && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *commit = &list->elems[i];
        struct partition *partition = assignment_find(assignment, commit->topic, commit->partition);
        if (commit->err)
            error = commit->err;
        else if (partition)
            partition->committed = commit->offset;
    }
    if (!error) {
        assignment->commits_failing_since = 0;
        trouble_clear(&assignment->commit_trouble, "offsets are committed again");
    } else if (!assignment->commits_failing_since) {
        assignment->commits_failing_since = clock_now();
    } else if (clock_now() - assignment->commits_failing_since > COMMIT_TROUBLE_AFTER) {
        trouble_report(&assignment->commit_trouble, "cannot commit offsets: %s", rd_kafka_err2str(error));
    }
}

bool assignment_await_commits(struct assignment *assignment, int64_t patience)
{
    int64_t deadline = clock_now() + patience;
    while (assignment->commits_under_way) {
        rd_kafka_event_t *event =
            rd_kafka_queue_poll(assignment->commit_replies, (int)MAX(deadline - clock_now(), 0));
        if (!event)
            return false;
        assignment->commits_under_way--;
        take_commit_reply(assignment, event);
        rd_kafka_event_destroy(event);
    }
    return true;
}

int64_t partition_high(const struct assignment *assignment, const struct partition *partition)
{
    int64_t low, high;
    if (rd_kafka_get_watermark_offsets(assignment->client, partition->topic->name, partition->number, &low,
                                       &high))
        return NO_OFFSET;
    return MAX(high, partition->asked_end);
}

int64_t partition_position(const struct partition *partition)
{
    return partition->run.finished != NO_OFFSET ? partition->run.finished
           : partition->first != NO_OFFSET      ? partition->first
                                                : partition->next;
}

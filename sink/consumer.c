#include "sink/consumer.h"

#include "common/clock.h"
#include "sink/health.h"
#include "sink/message.h"
#include "sink/reader.h"
#include "sink/watch.h"

#include <assert.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define TICK SECONDS
#define VERDICT_LIFE_MAX (30 * SECONDS)
#define BUDGET_MIN (4 * MIB)
#define SHARED_BATCHES_MIN 6
/* What librdkafka and a delivery keep for a record, beside its bytes. */
#define RECORD_OVERHEAD 512
#define RECORDS_PER_ROUND 2048
#define NUDGE_EVERY (512 * KIB)
/* A pause throws away what has been fetched, so a short wait for room is cheaper. */
#define PAUSE_AFTER SECONDS
#define DRAIN_PATIENCE (3 * SECONDS)
#define REQUEST_PATIENCE SECONDS
#define COMMIT_PATIENCE (3 * SECONDS)
#define CLOSE_PATIENCE (3 * SECONDS)

static bool is_replay(const struct consumer *consumer)
{
    return consumer->plan.mode >= CONSUME_REPLAY;
}

static bool await_wake(struct consumer *consumer, int fd, int64_t timeout)
{
    struct pollfd fds[] = {{.fd = consumer->wake_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    poll(fds, LENGTH_OF(fds), (int)MAX(timeout, 0));
    if (fds[0].revents)
        eventfd_read(consumer->wake_fd, &(eventfd_t){0});
    return fds[1].revents != 0;
}

static bool may_still_finish(const struct consumer *consumer)
{
    for (size_t i = 0; i < consumer->assignment.topic_count; i++)
        if (consumer->assignment.weights[i] && !lanes_hold(consumer->lanes, i))
            return true;
    return false;
}

/* Work that ends before the partitions go is work that their next owner need not doubt. */
static void give_up_partitions(struct consumer *consumer, bool lost)
{
    struct assignment *assignment = &consumer->assignment;
    for (int64_t deadline = clock_now() + DRAIN_PATIENCE;
         !lost && may_still_finish(consumer) && clock_now() < deadline;) {
        lanes_flush(consumer->lanes, true);
        await_wake(consumer, -1, 100);
        assignment_collect(assignment);
    }
    consumer->shared.generation++;
    lanes_flush(consumer->lanes, true);
    for (int64_t deadline = clock_now() + REQUEST_PATIENCE;
         !lost && lanes_are_busy(consumer->lanes) && clock_now() < deadline;)
        await_wake(consumer, -1, 100);
    assignment_collect(assignment);
    if (!lost && !is_replay(consumer)) {
        assignment_commit(assignment);
        assignment_await_commits(assignment, COMMIT_PATIENCE);
    }
    assignment_give_up(assignment);
    health_forget_partitions();
    consumer->assigned = false;
    consumer->full = NULL;
}

static void take_partitions(struct consumer *consumer, rd_kafka_topic_partition_list_t *partitions)
{
    assignment_take(&consumer->assignment, partitions);
    rd_kafka_assign(consumer->client, partitions);
    consumer->assigned = consumer->has_heard = true;
    trouble_clear(&consumer->trouble, "the sink is in its group again");
}

static void on_rebalance(rd_kafka_t *client, rd_kafka_resp_err_t event,
                         rd_kafka_topic_partition_list_t *partitions, void *link)
{
    struct consumer *consumer = ((struct kafka_link *)link)->owner;
    if (consumer->lanes && event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        log_info("reading %d partitions for the group %s", partitions->cnt,
                 consumer->shared.config->kafka.group);
        take_partitions(consumer, partitions);
        return;
    }
    if (consumer->lanes) {
        bool lost = rd_kafka_assignment_lost(client);
        if (lost)
            log_warn("the group gave this sink up for dead; dropping its work and joining again");
        give_up_partitions(consumer, lost);
    }
    rd_kafka_assign(client, NULL);
}

static void take_error(struct consumer *consumer, const rd_kafka_message_t *message)
{
    const char *cause = rd_kafka_message_errstr(message);
    const char *name = message->rkt ? rd_kafka_topic_name(message->rkt) : NULL;
    consumer->has_heard = true;
    if (message->err == RD_KAFKA_RESP_ERR__FATAL) {
        log_error("the Kafka client failed, and is being replaced: %s", cause);
        consumer->link.fatal = true;
    } else if (message->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
               message->err == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC ||
               message->err == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION) {
        struct topic_state *topic = name ? assignment_topic(&consumer->assignment, name) : NULL;
        if (topic && !topic->missing)
            log_warn("the topic %s does not exist, and is read once it does", name);
        if (topic)
            topic->missing = true;
    } else {
        trouble_report(&consumer->trouble, "cannot read %s: %s", name ? name : "from Kafka", cause);
        /* A missing permission is reported once, and any other fault for as long as it lasts. */
        bool lasts = message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || !consumer->assigned;
        consumer->trouble_ends_at = lasts ? NEVER : clock_now() + MINUTES;
    }
}

static void feed(struct consumer *consumer, struct partition *partition, rd_kafka_message_t *message)
{
    size_t weight = RECORD_OVERHEAD + message->len + message->key_len;
    bool is_ours = message->key_len == RECORD_KEY_LEN &&
                   span_starts_with(message_value(message), SPAN(RECORD_JSON_OPENING));
    const rd_kafka_headers_t *headers = message_headers(message);
    const char *name;
    const void *value;
    size_t len;
    for (size_t i = 0; headers && !rd_kafka_header_get_all(headers, i, &name, &value, &len); i++) {
        is_ours = is_ours || strcmp(name, RECORD_VERSION_HEADER) == 0;
        weight += 2 * len + 64;
    }
    struct delivery *delivery = assignment_add(&consumer->assignment, partition, message, weight);
    delivery->generation = consumer->shared.generation;
    delivery->looks_ours = is_ours;
    delivery->settled = consumer->plan.mode == CONSUME_REPLAY && message->offset < partition->committed;
    consumer->weight_since_nudge += weight;
    uint64_t hash = is_ours ? hash_bytes(message_key(message), 0) : (uint64_t)partition->number;
    /* In a replay, a lane remembers what it has written of each file. */
    size_t lane = router_add(&consumer->assignment.router, (size_t)consumer->shared.config->lanes, hash,
                             is_replay(consumer), delivery);
    lanes_add(consumer->lanes, partition->topic_number, lane, delivery);
}

static void note_end(struct consumer *consumer, struct partition *partition, bool is_eof)
{
    if (partition->end == NO_OFFSET)
        partition->end = is_eof ? partition->next : partition_high(&consumer->assignment, partition);
    partition->at_end = is_eof || (partition->end != NO_OFFSET && partition->next >= partition->end);
    if (!partition->at_end || is_eof)
        return;
    AUTO_PARTITIONS *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, partition->topic->name, partition->number);
    rd_kafka_pause_partitions(consumer->client, list);
}

static bool has_room(const struct consumer *consumer, const struct topic_state *topic, size_t budget)
{
    const struct assignment *assignment = &consumer->assignment;
    return window_has_room(assignment->weights, assignment->topic_count, (size_t)(topic - assignment->topics),
                           budget);
}

/* Returns whether a lane has the message now. */
static bool take_message(struct consumer *consumer, rd_kafka_message_t *message)
{
    bool is_eof = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err && !is_eof) {
        take_error(consumer, message);
        return false;
    }
    struct assignment *assignment = &consumer->assignment;
    struct partition *partition =
        assignment_find(assignment, rd_kafka_topic_name(message->rkt), message->partition);
    if (!partition || partition->at_end || !assignment_arrive(assignment, partition, message->offset))
        return false;
    if (!is_eof)
        feed(consumer, partition, message);
    if (consumer->plan.mode != CONSUME_FOLLOW)
        note_end(consumer, partition, is_eof);
    struct topic_state *topic = &assignment->topics[partition->topic_number];
    if (!topic->paused && !has_room(consumer, topic, consumer->budget)) {
        consumer->full = topic;
        consumer->full_since = clock_now();
    }
    return !is_eof;
}

static bool has_read_all(const struct consumer *consumer)
{
    VEC_FOREACH (partition, &consumer->assignment.partitions)
        if (!(*partition)->at_end)
            return false;
    return consumer->plan.mode != CONSUME_FOLLOW;
}

/* Returns how many messages there were. */
static int read_records(struct consumer *consumer)
{
    int count = 0;
    bool fed = false;
    for (rd_kafka_message_t *message; !consumer->full && count < RECORDS_PER_ROUND &&
                                      (message = rd_kafka_consumer_poll(consumer->client, 0));
         count++) {
        if (take_message(consumer, message))
            fed = true;
        else
            rd_kafka_message_destroy(message);
    }
    /* While there is no room, a lane that lingered would wait for records that cannot come. */
    if (count || consumer->full)
        lanes_flush(consumer->lanes, consumer->full || has_read_all(consumer));
    if (fed || clock_now() > consumer->trouble_ends_at)
        trouble_clear(&consumer->trouble, "Kafka can be read again");
    if (consumer->weight_since_nudge >= NUDGE_EVERY) {
        reader_nudge(consumer->client);
        consumer->weight_since_nudge = 0;
    }
    return count;
}

static void steer(struct consumer *consumer)
{
    struct assignment *assignment = &consumer->assignment;
    struct topic_state *full = consumer->full;
    if (full && has_room(consumer, full, consumer->budget)) {
        consumer->full = NULL;
    } else if (full && (lanes_hold(consumer->lanes, (size_t)(full - assignment->topics)) ||
                        clock_now() - consumer->full_since >= PAUSE_AFTER)) {
        assignment_pause(assignment, full, true);
        consumer->full = NULL;
    }
    for (struct topic_state *topic = assignment->topics; topic < assignment->topics + assignment->topic_count;
         topic++)
        if (topic->paused && has_room(consumer, topic, consumer->budget * 3 / 4))
            assignment_pause(assignment, topic, false);
}

static void commit(struct consumer *consumer, bool is_due)
{
    if (!is_replay(consumer) && assignment_await_commits(&consumer->assignment, 0) && is_due)
        assignment_commit(&consumer->assignment);
}

bool consumer_work(struct consumer *consumer, int fd)
{
    bool moved = assignment_collect(&consumer->assignment);
    steer(consumer);
    int count = read_records(consumer);
    moved |= assignment_collect(&consumer->assignment);
    int64_t now = clock_now();
    bool is_tick = now >= consumer->tick_at;
    if (moved || (is_tick && !health_in_flight(consumer)))
        consumer->moved_at = now;
    commit(consumer, is_tick || ((moved || count) && has_read_all(consumer)));
    if (is_tick) {
        consumer->tick_at = now + TICK;
        kafka_link_recheck(&consumer->link, consumer->client);
        if (consumer->watch)
            watch_exchange(consumer->watch, &consumer->assignment, health_publish(consumer));
    }
    bool has_room_now = consumer->full && has_room(consumer, consumer->full, consumer->budget);
    bool goes_on = count == RECORDS_PER_ROUND || has_room_now || consumer_is_finished(consumer);
    return await_wake(consumer, fd, goes_on ? 0 : consumer->tick_at - now);
}

bool consumer_is_finished(const struct consumer *consumer)
{
    const struct assignment *assignment = &consumer->assignment;
    if (!has_read_all(consumer))
        return false;
    for (size_t i = 0; !consumer->assigned && i < assignment->topic_count; i++)
        if (!assignment->topics[i].missing)
            return false;
    VEC_FOREACH (item, &assignment->partitions) {
        const struct partition *partition = *item;
        if (partition->run.oldest || partition->run.broken ||
            (!is_replay(consumer) && MAX(partition->committed, 0) != partition->run.finished))
            return false;
    }
    return true;
}

static bool begin_reading(struct consumer *consumer, struct buf *error)
{
    const struct assignment *assignment = &consumer->assignment;
    AUTO_PARTITIONS *list = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < assignment->topic_count; i++) {
        const char *topic = assignment->topics[i].config->name;
        if (!is_replay(consumer))
            rd_kafka_topic_partition_list_add(list, topic, RD_KAFKA_PARTITION_UA);
        else if (!reader_select(consumer->client, topic, consumer->plan.since_ms, list, error))
            return false;
    }
    if (is_replay(consumer)) {
        take_partitions(consumer, list);
        /* Only now, so that it follows everything that the group had committed. */
        consumer->shared.replay_began_at = clock_now();
        return true;
    }
    consumer->watch = watch_start(consumer->shared.config, consumer->client);
    rd_kafka_resp_err_t failure = rd_kafka_subscribe(consumer->client, list);
    if (failure)
        buf_printf(error, "cannot subscribe to the topics: %s", rd_kafka_err2str(failure));
    return !failure;
}

/* Room is given back in each partition's order, so one lane's batch holds up what another has finished. */
static size_t budget_of(const struct sink_config *config)
{
    int64_t batches = MAX(config->lanes + 2, config->lanes > 1 ? SHARED_BATCHES_MIN : 0);
    return (size_t)MAX(batches * config->elasticsearch.bulk_size, BUDGET_MIN);
}

struct consumer *consumer_start(const struct sink_config *config, struct consumer_plan plan,
                                struct buf *error)
{
    struct consumer *consumer = xmalloc(sizeof *consumer);
    bool dead_letters = plan.mode == CONSUME_DEAD_LETTERS;
    *consumer = (struct consumer){
        .plan = plan,
        .shared = {.config = config,
                   .targets = {.lock = PTHREAD_MUTEX_INITIALIZER},
                   .dead_letters = dead_letters},
        .link = {.owner = consumer},
        .dead_letter_topic = {.name = config->kafka.dead_letter_topic, .index = config->elasticsearch.index},
        .budget = budget_of(config),
        .moved_at = clock_now()};
    consumer->client =
        reader_new(&config->kafka, plan.mode == CONSUME_FOLLOW, &consumer->link, on_rebalance, error);
    if (!consumer->client) {
        free(consumer);
        return NULL;
    }
    /* Well within the session, so that a verdict is stale before the group can have moved on without us. */
    consumer->shared.verdict_life = MIN(reader_session_timeout(consumer->client) / 2, VERDICT_LIFE_MAX);
    consumer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    assert(consumer->wake_fd >= 0);
    consumer->queue = rd_kafka_queue_get_consumer(consumer->client);
    rd_kafka_queue_io_event_enable(consumer->queue, consumer->wake_fd, &(uint64_t){1}, sizeof(uint64_t));
    assignment_open(&consumer->assignment, consumer->client,
                    dead_letters ? &consumer->dead_letter_topic : config->kafka.topics.items,
                    dead_letters ? 1 : config->kafka.topics.count, consumer->wake_fd);
    bool began = begin_reading(consumer, error);
    consumer->lanes = lanes_start(&consumer->shared, consumer->assignment.topic_count, consumer->wake_fd);
    if (began)
        return consumer;
    consumer_stop(consumer);
    return NULL;
}

static void *close_client(void *context)
{
    struct consumer *consumer = context;
    rd_kafka_consumer_close(consumer->client);
    rd_kafka_destroy(consumer->client);
    free(consumer);
    return NULL;
}

void consumer_stop(struct consumer *consumer)
{
    if (consumer->watch)
        watch_wind_down(consumer->watch);
    give_up_partitions(consumer, consumer->link.fatal);
    lanes_stop(consumer->lanes);
    consumer->lanes = NULL;
    if (consumer->watch)
        watch_free(consumer->watch);
    assignment_close(&consumer->assignment);
    targets_free(&consumer->shared.targets);
    rd_kafka_queue_io_event_enable(consumer->queue, -1, NULL, 0);
    rd_kafka_queue_destroy(consumer->queue);
    close(consumer->wake_fd);
    /* Leaving the group waits for the brokers without a deadline, so it gets a thread to wait in. */
    pthread_t closer;
    int failure = pthread_create(&closer, NULL, close_client, consumer);
    assert(!failure);
    struct timespec deadline = {.tv_sec = time(NULL) + CLOSE_PATIENCE / SECONDS + 1};
    if (pthread_timedjoin_np(closer, NULL, &deadline)) {
        log_warn("Kafka does not answer; the group will notice by itself that this sink has left");
        pthread_detach(closer);
    }
}

#include "sink/watch.h"

#include "common/clock.h"
#include "sink/presence.h"
#include "sink/reader.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#define PUBLISH_SPACING 1500
#define CHECK_EVERY (5 * SECONDS)
#define CHECK_TIMEOUT (2 * SECONDS)

/* As questions and as answers. Either list may be NULL in an answer. */
struct watch_lists {
    /* A partition's offset is a time in milliseconds that its record 0 is no newer than. The answer has those
     * for which that has become untrue. The client cannot see by itself that a topic was recreated and filled
     * past its position. */
    rd_kafka_topic_partition_list_t *births;
    /* Paused partitions, of whose growth the client hears nothing. The answer has their ends. */
    rd_kafka_topic_partition_list_t *ends;
};

struct watch {
    const struct sink_config *config;
    rd_kafka_t *client;
    struct redis redis;
    struct trouble trouble;
    char *instance;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t news;
    bool ending;
    struct buf state;
    struct watch_lists questions;
    struct watch_lists answers;
};

static void watch_lists_free(struct watch_lists *lists)
{
    partition_list_free(&lists->births);
    partition_list_free(&lists->ends);
}

static struct watch_lists take_lists(struct watch_lists *place)
{
    struct watch_lists lists = *place;
    *place = (struct watch_lists){0};
    return lists;
}

/* Returns the offset of the first record later than each partition's time, or NULL. */
static rd_kafka_topic_partition_list_t *ask_offsets(struct watch *watch,
                                                    const rd_kafka_topic_partition_list_t *times)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_copy(times);
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset += list->elems[i].offset != RD_KAFKA_OFFSET_END;
    if (list->cnt && !rd_kafka_offsets_for_times(watch->client, list, CHECK_TIMEOUT))
        return list;
    partition_list_free(&list);
    return NULL;
}

static void answer(struct watch *watch, const struct watch_lists *questions)
{
    struct watch_lists answers = {rd_kafka_topic_partition_list_new(0), ask_offsets(watch, questions->ends)};
    AUTO_PARTITIONS *newer = ask_offsets(watch, questions->births);
    for (int i = 0; newer && i < questions->births->cnt; i++) {
        const rd_kafka_topic_partition_t *birth = &questions->births->elems[i];
        const rd_kafka_topic_partition_t *found =
            rd_kafka_topic_partition_list_find(newer, birth->topic, birth->partition);
        if (found && !found->err && found->offset == 0)
            rd_kafka_topic_partition_list_add(answers.births, birth->topic, birth->partition)->offset =
                birth->offset;
    }
    pthread_mutex_lock(&watch->lock);
    watch_lists_free(&watch->answers);
    watch->answers = answers;
    pthread_mutex_unlock(&watch->lock);
}

static void publish(struct watch *watch, struct span state)
{
    if (!redis_connect(&watch->redis)) {
        trouble_report(&watch->trouble, "%s", watch->redis.error);
        return;
    }
    if (presence_publish(&watch->redis, watch->config->kafka.group, watch->instance, state))
        trouble_clear(&watch->trouble, "Redis answers again");
    else
        log_debug("cannot publish the sink's state: %s", watch->redis.error);
}

static void *run_watch(void *context)
{
    struct watch *watch = context;
    pthread_setname_np(pthread_self(), "watch");
    int64_t publish_at = 0, check_at = 0;
    pthread_mutex_lock(&watch->lock);
    while (!watch->ending) {
        if (!watch->questions.births) {
            pthread_cond_wait(&watch->news, &watch->lock);
            continue;
        }
        AUTO_BUF state = watch->state;
        CLEANUP(watch_lists_free) struct watch_lists questions = take_lists(&watch->questions);
        watch->state = (struct buf){0};
        pthread_mutex_unlock(&watch->lock);
        if (clock_now() >= publish_at) {
            publish(watch, buf_span(&state));
            publish_at = clock_now() + PUBLISH_SPACING;
        }
        if (clock_now() >= check_at && questions.births->cnt + questions.ends->cnt) {
            answer(watch, &questions);
            check_at = clock_now() + CHECK_EVERY;
        }
        pthread_mutex_lock(&watch->lock);
    }
    pthread_mutex_unlock(&watch->lock);
    if (watch->redis.context)
        publish(watch, SPAN(""));
    return NULL;
}

struct watch *watch_start(const struct sink_config *config, rd_kafka_t *client)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct watch *watch = xmalloc(sizeof *watch);
    *watch = (struct watch){.config = config,
                            .client = client,
                            .redis = {.config = &config->redis},
                            .instance = xasprintf("%s:%d", host, (int)getpid()),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .news = PTHREAD_COND_INITIALIZER};
    int failure = pthread_create(&watch->thread, NULL, run_watch, watch);
    assert(!failure);
    return watch;
}

void watch_wind_down(struct watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    watch->ending = true;
    pthread_cond_signal(&watch->news);
    pthread_mutex_unlock(&watch->lock);
}

void watch_free(struct watch *watch)
{
    watch_wind_down(watch);
    pthread_join(watch->thread, NULL);
    redis_close(&watch->redis);
    buf_free(&watch->state);
    watch_lists_free(&watch->questions);
    watch_lists_free(&watch->answers);
    free(watch->instance);
    free(watch);
}

static struct watch_lists make_questions(const struct assignment *assignment)
{
    struct watch_lists lists = {rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_new(0)};
    VEC_FOREACH (item, &assignment->partitions) {
        const struct partition *partition = *item;
        const char *topic = partition->topic->name;
        if (partition->born_by && partition->next > 0)
            rd_kafka_topic_partition_list_add(lists.births, topic, partition->number)->offset =
                partition->born_by;
        if (assignment->topics[partition->topic_number].paused)
            rd_kafka_topic_partition_list_add(lists.ends, topic, partition->number)->offset =
                RD_KAFKA_OFFSET_END;
    }
    return lists;
}

static void apply_answers(struct assignment *assignment, const struct watch_lists *answers)
{
    for (int i = 0; answers->births && i < answers->births->cnt; i++) {
        const rd_kafka_topic_partition_t *birth = &answers->births->elems[i];
        struct partition *partition = assignment_find(assignment, birth->topic, birth->partition);
        if (partition && partition->born_by == birth->offset && !partition->at_end)
            assignment_restart(assignment, partition);
    }
    for (int i = 0; answers->ends && i < answers->ends->cnt; i++) {
        const rd_kafka_topic_partition_t *end = &answers->ends->elems[i];
        struct partition *partition = assignment_find(assignment, end->topic, end->partition);
        if (partition && !end->err && end->offset >= 0)
            partition->asked_end = end->offset;
    }
}

void watch_exchange(struct watch *watch, struct assignment *assignment, struct buf state)
{
    pthread_mutex_lock(&watch->lock);
    CLEANUP(watch_lists_free) struct watch_lists answers = take_lists(&watch->answers);
    buf_free(&watch->state);
    watch->state = state;
    watch_lists_free(&watch->questions);
    watch->questions = make_questions(assignment);
    pthread_cond_signal(&watch->news);
    pthread_mutex_unlock(&watch->lock);
    apply_answers(assignment, &answers);
}

const struct trouble *watch_trouble(const struct watch *watch)
{
    return &watch->trouble;
}

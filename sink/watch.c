#include "sink/watch.h"

#include "common/clock.h"
#include "sink/presence.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#define PUBLISH_SPACING 1500
#define CHECK_EVERY (5 * SECONDS)
#define CHECK_TIMEOUT (2 * SECONDS)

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
    rd_kafka_topic_partition_list_t *births;
    rd_kafka_topic_partition_list_t *recreated;
};

static void replace_list(rd_kafka_topic_partition_list_t **place, rd_kafka_topic_partition_list_t *list)
{
    partition_list_free(place);
    *place = list;
}

static void check_births(struct watch *watch, const rd_kafka_topic_partition_list_t *births)
{
    AUTO_PARTITIONS *newer = rd_kafka_topic_partition_list_copy(births);
    for (int i = 0; i < newer->cnt; i++)
        newer->elems[i].offset++;
    if (!newer->cnt || rd_kafka_offsets_for_times(watch->client, newer, CHECK_TIMEOUT))
        return;
    rd_kafka_topic_partition_list_t *recreated = rd_kafka_topic_partition_list_new(0);
    for (int i = 0; i < births->cnt; i++) {
        const rd_kafka_topic_partition_t *birth = &births->elems[i];
        const rd_kafka_topic_partition_t *found =
            rd_kafka_topic_partition_list_find(newer, birth->topic, birth->partition);
        if (found && !found->err && found->offset == 0)
            rd_kafka_topic_partition_list_add(recreated, birth->topic, birth->partition)->offset =
                birth->offset;
    }
    pthread_mutex_lock(&watch->lock);
    replace_list(&watch->recreated, recreated);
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
        if (!watch->births) {
            pthread_cond_wait(&watch->news, &watch->lock);
            continue;
        }
        AUTO_BUF state = watch->state;
        AUTO_PARTITIONS *births = watch->births;
        watch->state = (struct buf){0};
        watch->births = NULL;
        pthread_mutex_unlock(&watch->lock);
        if (clock_now() >= publish_at) {
            publish(watch, buf_span(&state));
            publish_at = clock_now() + PUBLISH_SPACING;
        }
        if (clock_now() >= check_at && births->cnt) {
            check_births(watch, births);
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
    partition_list_free(&watch->births);
    partition_list_free(&watch->recreated);
    free(watch->instance);
    free(watch);
}

void watch_update(struct watch *watch, struct buf *state, rd_kafka_topic_partition_list_t *births)
{
    pthread_mutex_lock(&watch->lock);
    buf_free(&watch->state);
    watch->state = *state;
    *state = (struct buf){0};
    replace_list(&watch->births, births);
    pthread_cond_signal(&watch->news);
    pthread_mutex_unlock(&watch->lock);
}

rd_kafka_topic_partition_list_t *watch_take_recreated(struct watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    rd_kafka_topic_partition_list_t *recreated = watch->recreated;
    watch->recreated = NULL;
    pthread_mutex_unlock(&watch->lock);
    return recreated;
}

const struct trouble *watch_trouble(const struct watch *watch)
{
    return &watch->trouble;
}

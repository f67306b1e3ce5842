#include "sink/lanes.h"

#include "common/clock.h"
#include "sink/stats.h"

#include <assert.h>
#include <sys/eventfd.h>

#define BACKOFF_FIRST 100
#define BACKOFF_MAX (5 * SECONDS)
/* A fault that one retry mends is not worth a word. */
#define TROUBLE_AFTER 200
#define TURN_GIVEN_UP_MAX (20 * SECONDS)

/* One topic in one lane. */
struct track {
    struct delivery_queue unflushed; /* the consumer's alone */
    struct delivery_queue inbox;     /* under the lane's lock, like the next */
    size_t wakes_at_weight;          /* a lighter inbox can wait until the lane wakes by itself */

    struct delivery_queue queue;
    struct errand *errand; /* under way */
    int64_t resume_at;
    int64_t batch_due_at;
    int64_t failing_since;
    bool held;
};

struct lane {
    struct lanes *all;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t news;
    bool has_news; /* these two under the lock */
    bool hurry;
    atomic_bool busy;
    struct track *tracks;
    struct errand *spare;
    struct courier courier;
};

struct topic_hold {
    struct trouble trouble;
    atomic_int lane_count;
};

struct lanes {
    struct shared *shared;
    int wake_fd;
    size_t topic_count;
    struct topic_hold *holds;
    size_t count;
    struct lane lanes[];
};

static struct topic_hold *hold_of(const struct lane *lane, const struct track *track)
{
    return &lane->all->holds[track - lane->tracks];
}

static void hold(struct lane *lane, struct track *track, const char *topic, const char *cause)
{
    if (!track->held)
        hold_of(lane, track)->lane_count++;
    track->held = true;
    trouble_report(&hold_of(lane, track)->trouble, "holding %s: %s", topic, cause);
}

/* `topic` is NULL where the records were only given up. */
static void release(struct lane *lane, struct track *track, const char *topic)
{
    struct topic_hold *topic_hold = hold_of(lane, track);
    if (track->held && --topic_hold->lane_count == 0) {
        AUTO_FREE char *recovery = topic ? xasprintf("%s flows again", topic) : NULL;
        if (recovery)
            trouble_clear(&topic_hold->trouble, recovery);
        else
            trouble_note(&topic_hold->trouble, NULL);
    }
    track->held = false;
    track->failing_since = track->resume_at = 0;
}

static void free_errand(struct errand *errand)
{
    if (!errand)
        return;
    batch_free(&errand->batch);
    buf_free(&errand->cause);
    free(errand);
}

static void end_errand(struct lane *lane, struct track *track, enum delivery_state state)
{
    batch_end(&track->errand->batch, state);
    track->errand->marks = (struct progress_marks){0};
    free_errand(lane->spare);
    lane->spare = track->errand;
    track->errand = NULL;
}

static void drop_revoked(struct lane *lane, struct track *track)
{
    const struct shared *shared = lane->all->shared;
    struct delivery_queue revoked = {0};
    while (track->queue.first && track->queue.first->generation != shared->generation)
        queue_push(&revoked, queue_pop(&track->queue));
    bool errand_revoked = track->errand && errand_is_revoked(shared, track->errand);
    if (!revoked.first && !errand_revoked)
        return;
    if (errand_revoked)
        end_errand(lane, track, DELIVERY_DROPPED);
    queue_hand_back(&revoked, DELIVERY_DROPPED);
    release(lane, track, NULL);
    eventfd_write(lane->all->wake_fd, 1);
}

static void start_errand(struct lane *lane, struct track *track)
{
    struct shared *shared = lane->all->shared;
    const struct delivery *first = track->queue.first;
    track->errand = lane->spare ? lane->spare : xcalloc(1, sizeof *track->errand);
    lane->spare = NULL;
    struct batch_source source = {.config = shared->config,
                                  .targets = &shared->targets,
                                  .generation = first->generation,
                                  .replaying = shared->replay_began_at != 0,
                                  .dead_letters = shared->dead_letters};
    batch_fill(&track->errand->batch, &track->queue, &source);
    if (track->errand->batch.deliveries.first) {
        /* A batch that left records behind was cut short, and they have waited enough. */
        bool is_full =
            track->errand->batch.deliveries.weight >= (size_t)shared->config->elasticsearch.bulk_size;
        track->batch_due_at =
            track->queue.first && !is_full ? 0 : clock_now() + shared->config->elasticsearch.linger;
        return;
    }
    end_errand(lane, track, DELIVERY_DROPPED);
    AUTO_FREE char *cause = xasprintf("the record at offset %" PRId64 " of partition %" PRId32
                                      " has a newer format than this sink reads; upgrade logonce-sink",
                                      first->message->offset, first->message->partition);
    hold(lane, track, first->topic->name, cause);
    track->resume_at = clock_now() + MINUTES;
}

static void back_off(struct lane *lane, struct track *track, int64_t began_at)
{
    struct errand *errand = track->errand;
    int64_t now = clock_now();
    if (!track->failing_since || !errand->marks.failures)
        track->failing_since = began_at;
    const char *topic = errand->batch.deliveries.first->topic->name;
    if (now - track->failing_since >= TROUBLE_AFTER && (errand->marks.failures || now - began_at >= SECONDS))
        hold(lane, track, topic, buf_text(&errand->cause));
    else
        log_debug("trying %s again: %s", topic, buf_text(&errand->cause));
    stat_add(STAT_RETRIES, 1);
    int64_t delay = MIN(BACKOFF_FIRST << MIN(errand->marks.failures, 10), BACKOFF_MAX);
    errand->marks.failures++;
    /* An index that is slow to refuse gets no more than a third of the lane's time. */
    int64_t for_others = lane->all->topic_count > 1 ? MIN(2 * (now - began_at), TURN_GIVEN_UP_MAX) : 0;
    track->resume_at = now + MAX(delay / 2 + clock_wall_ns() / 1000 % (delay / 2), for_others);
}

static void advance(struct lane *lane, struct track *track)
{
    int64_t began_at = clock_now();
    const char *topic = track->errand->batch.deliveries.first->topic->name;
    enum step step = courier_advance(&lane->courier, track->errand);
    if (step == STEP_WAIT) {
        track->resume_at = clock_now() + track->errand->wait;
    } else if (step == STEP_FAILED && !lane->all->shared->abandon) {
        back_off(lane, track, began_at);
    } else {
        end_errand(lane, track, step == STEP_DONE ? DELIVERY_FINISHED : DELIVERY_DROPPED);
        release(lane, track, step == STEP_DONE ? topic : NULL);
    }
}

static int64_t due_at(const struct lane *lane, const struct track *track)
{
    if (track->errand || track->held)
        return track->resume_at;
    if (!track->queue.first)
        return NEVER;
    return track->queue.weight >= (size_t)lane->all->shared->config->elasticsearch.bulk_size
               ? 0
               : track->batch_due_at;
}

/* Gives each track that is due a turn, and returns when the next is due. */
static int64_t take_turns(struct lane *lane)
{
    int64_t next_at = NEVER;
    for (struct track *track = lane->tracks; track < lane->tracks + lane->all->topic_count; track++) {
        drop_revoked(lane, track);
        if (due_at(lane, track) <= clock_now() && !lane->all->shared->abandon) {
            lane->busy = true;
            if (!track->errand)
                start_errand(lane, track);
            if (track->errand)
                advance(lane, track);
            lane->busy = false;
            eventfd_write(lane->all->wake_fd, 1);
        }
        next_at = MIN(next_at, due_at(lane, track));
        if (track->batch_due_at > clock_now())
            next_at = MIN(next_at, track->batch_due_at);
    }
    return next_at;
}

/* While a track lingers, only a full batch is news. */
static size_t weight_that_wakes(const struct lane *lane, const struct track *track, int64_t wakes_at)
{
    size_t full = (size_t)lane->all->shared->config->elasticsearch.bulk_size;
    return wakes_at <= track->batch_due_at && track->queue.weight < full ? full - track->queue.weight : 0;
}

static bool needs_waking(const struct track *track)
{
    return track->inbox.first && track->inbox.weight >= track->wakes_at_weight;
}

static void await_news(struct lane *lane, int64_t until)
{
    int64_t wait = MIN(until - clock_now(), MINUTES);
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + MAX(wait, 0) * NS_PER_MS;
    deadline = (struct timespec){deadline.tv_sec + nanoseconds / NS_PER_SECOND, nanoseconds % NS_PER_SECOND};
    pthread_mutex_lock(&lane->lock);
    for (struct track *track = lane->tracks; track < lane->tracks + lane->all->topic_count; track++) {
        track->wakes_at_weight = weight_that_wakes(lane, track, until);
        lane->has_news |= needs_waking(track);
    }
    while (wait > 0 && !lane->has_news &&
           pthread_cond_clockwait(&lane->news, &lane->lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    for (struct track *track = lane->tracks; track < lane->tracks + lane->all->topic_count; track++) {
        queue_append(&track->queue, &track->inbox);
        if (lane->hurry)
            track->batch_due_at = 0;
    }
    lane->has_news = lane->hurry = false;
    pthread_mutex_unlock(&lane->lock);
}

static void *run_lane(void *context)
{
    struct lane *lane = context;
    pthread_setname_np(pthread_self(), "lane");
    while (!lane->all->shared->abandon)
        await_news(lane, take_turns(lane));
    return NULL;
}

struct lanes *lanes_start(struct shared *shared, size_t topic_count, int wake_fd)
{
    size_t count = (size_t)shared->config->lanes;
    struct lanes *lanes = xcalloc(1, sizeof *lanes + count * sizeof(struct lane));
    lanes->shared = shared;
    lanes->wake_fd = wake_fd;
    lanes->topic_count = topic_count;
    lanes->holds = xcalloc(topic_count, sizeof *lanes->holds);
    lanes->count = count;
    for (struct lane *lane = lanes->lanes; lane < lanes->lanes + count; lane++) {
        lane->all = lanes;
        lane->tracks = xcalloc(topic_count, sizeof *lane->tracks);
        pthread_mutex_init(&lane->lock, NULL);
        pthread_cond_init(&lane->news, NULL);
        courier_open(&lane->courier, shared, (size_t)(lane - lanes->lanes));
        int failure = pthread_create(&lane->thread, NULL, run_lane, lane);
        assert(!failure);
    }
    return lanes;
}

void lanes_stop(struct lanes *lanes)
{
    lanes->shared->abandon = true;
    lanes_flush(lanes, true);
    for (struct lane *lane = lanes->lanes; lane < lanes->lanes + lanes->count; lane++) {
        pthread_join(lane->thread, NULL);
        for (struct track *track = lane->tracks; track < lane->tracks + lanes->topic_count; track++) {
            free_errand(track->errand);
            queue_hand_back(&track->queue, DELIVERY_DROPPED);
            queue_hand_back(&track->inbox, DELIVERY_DROPPED);
        }
        free_errand(lane->spare);
        courier_close(&lane->courier);
        free(lane->tracks);
    }
    free(lanes->holds);
    free(lanes);
}

void lanes_add(struct lanes *lanes, size_t topic, size_t lane, struct delivery *delivery)
{
    queue_push(&lanes->lanes[lane].tracks[topic].unflushed, delivery);
}

void lanes_flush(struct lanes *lanes, bool hurry)
{
    for (struct lane *lane = lanes->lanes; lane < lanes->lanes + lanes->count; lane++) {
        bool wakes = hurry;
        pthread_mutex_lock(&lane->lock);
        for (struct track *track = lane->tracks; track < lane->tracks + lanes->topic_count; track++) {
            queue_append(&track->inbox, &track->unflushed);
            wakes |= needs_waking(track);
        }
        lane->has_news |= wakes;
        lane->hurry |= hurry;
        pthread_mutex_unlock(&lane->lock);
        if (wakes)
            pthread_cond_signal(&lane->news);
    }
}

bool lanes_are_busy(const struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++)
        if (lanes->lanes[i].busy)
            return true;
    return false;
}

const struct trouble *lanes_trouble(const struct lanes *lanes, size_t topic)
{
    return &lanes->holds[topic].trouble;
}

bool lanes_hold(const struct lanes *lanes, size_t topic)
{
    return lanes->holds[topic].lane_count > 0;
}

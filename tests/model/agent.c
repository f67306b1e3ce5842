#include "tests/model/model.h"

#include <poll.h>

#define STEPS_AT_ONE_TIME_MAX 10000

struct in_flight {
    const struct block *block;
    void *ticket;
};

static struct agent_config *config;
static struct tracker *tracker;
static struct buf config_text;
static VEC(struct in_flight) in_flight;
static bool broker_is_down;

static struct agent_config *load_config(void)
{
    AUTO_BUF error = {0};
    struct agent_config *loaded = conf_load_text(&agent_table, "model.yaml", buf_span(&config_text), &error);
    require(loaded, buf_text(&error));
    return loaded;
}

void agent_configure(const struct setup *setup)
{
    buf_printf(&config_text,
               "state_dir: %s/state\nhost_name: model\nlogrotate_config: %s/logrotate.conf\n"
               "kafka: {brokers: [unused]}\nsources:\n- name: app\n"
               "  paths: ['%s/logs/%s']\n  flush_after: 30s\n",
               setup->directory, setup->directory, setup->directory, setup->matches_rotated ? "" : "*.log");
    const struct {
        bool is_on;
        const char *keys;
    } features[] = {
        {setup->multiline, "  multiline: indented\n"},
        {setup->container, "  container: true\n"},
        {setup->filters, "  exclude_lines: ['^debug']\n  redact: ['secret=<[0-9]+>']\n"},
        {setup->rate_limited, "  rate_limit: 4KiB\n"},
        {setup->utf16, "  encoding: UTF-16LE\n"},
    };
    for (size_t i = 0; i < LENGTH_OF(features); i++)
        buf_add(&config_text, span_of(features[i].is_on ? features[i].keys : ""));
    trace("%s", buf_text(&config_text));
    config = load_config();
    broker_is_down = false;
}

static void take_block(UNUSED void *context, UNUSED const char *topic, const struct block *block,
                       void *ticket)
{
    trace("  sent %02x%02x %llu-%llu of %.*s", block->stream_id[0], block->stream_id[1],
          (unsigned long long)block->start, (unsigned long long)block->end, SPAN_ARG(block->path));
    oracle_note_sent(block);
    VEC_PUSH(&in_flight, (struct in_flight){block, ticket});
}

static void acknowledge(size_t index)
{
    struct in_flight sent = in_flight.items[index];
    in_flight.items[index] = in_flight.items[--in_flight.count];
    oracle_deliver(sent.block);
    tracker_acknowledge(tracker, sent.ticket);
}

void broker_acknowledge_some(void)
{
    for (unsigned count = below((unsigned)in_flight.count + 1); count; count--)
        acknowledge(below((unsigned)in_flight.count));
}

void broker_set_down(bool is_down)
{
    broker_is_down = is_down;
    world.outlet_is_full = is_down && one_in(2);
    trace("the broker is %s", !is_down ? "up" : world.outlet_is_full ? "down, and there is no room" : "down");
}

bool agent_is_running(void)
{
    return tracker != NULL;
}

void agent_start(void)
{
    trace("start");
    /* A store that fails at the start makes the agent exit, and its supervisor tries again. */
    for (int attempt = 0; !tracker && attempt < 100; attempt++)
        tracker = tracker_open(config, TRACK_FOLLOW, (struct outlet){take_block, NULL}, world.now);
    require(tracker, "starting the tracker");
}

void agent_step(void)
{
    trace("one step");
    if (tracker)
        tracker_step(tracker, world.now);
}

/* Steps only when the real loop would wake, so that a forgotten timer shows as a loss. */
void agent_run_for(int64_t duration)
{
    trace("run for %lld ms", (long long)duration);
    int64_t end = world.now + duration;
    for (int steps = 0; tracker && world.now <= end; steps++) {
        require(steps < STEPS_AT_ONE_TIME_MAX, "coming to rest");
        int64_t due = tracker_step(tracker, world.now);
        bool is_woken = (in_flight.count && !broker_is_down) ||
                        poll(&(struct pollfd){tracker_fd(tracker), POLLIN, 0}, 1, 0) > 0;
        while (in_flight.count && !broker_is_down)
            acknowledge(0);
        if (!is_woken && due > world.now) {
            world.now = MIN(due, end + 1);
            steps = 0;
        }
    }
    world.now = MAX(world.now, end);
}

void agent_end(enum ending ending)
{
    trace("%s", ending == END_CLEANLY ? "stop" : ending == END_KILLED ? "kill" : "power loss");
    if (ending == END_CLEANLY) {
        tracker_stop(tracker);
        agent_run_for(0);
        tracker_save(tracker);
    } else {
        store_freeze();
    }
    /* Kafka may have stored what it never acknowledged. */
    VEC_FOREACH (sent, &in_flight)
        if (one_in(2))
            oracle_deliver(sent->block);
    VEC_FREE(&in_flight);
    tracker_close(tracker);
    tracker = NULL;
    store_thaw(config->state_dir, ending == END_POWER_LOST);
    oracle_agent_died();
    logs_agent_died();
}

void agent_reload(void)
{
    trace("reload");
    struct agent_config *old = config;
    config = load_config();
    tracker_reconfigure(tracker, config);
    conf_free(old);
}

void agent_lose_state(void)
{
    trace("lose the state");
    disk_remove_tree(config->state_dir);
    store_faults_reset();
}

void agent_free(void)
{
    conf_free(config);
    buf_free(&config_text);
}

/* Usage: model SEQUENCES FIRST_SEED. A single sequence is traced. */
#include "tests/model/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAILURES_SHOWN 10
/* Longer than every timer that can hold a line back. */
#define TIME_TO_SETTLE (150 * SECONDS)

static unsigned long restarts;

static void crash(void)
{
    if (agent_is_running())
        agent_end((enum ending)below(3));
    restarts++;
    if (one_in(2))
        agent_start();
}

static void interlude(void)
{
    switch (below(12)) {
    case 0:
    case 1:
        agent_step();
        break;
    case 2:
    case 3:
        agent_run_for(below(300));
        break;
    case 4:
        if (one_in(3))
            crash();
        break;
    default:
        break;
    }
}

static void let_time_pass(void)
{
    static const int64_t durations[] = {0, 10, 300, 1500, 3 * SECONDS, 12 * SECONDS, 70 * SECONDS};
    int64_t duration = durations[below(LENGTH_OF(durations))];
    agent_run_for(duration);
    if (agent_is_running() && duration > 2 * SECONDS)
        logs_were_seen();
}

static void start_or_reload(void)
{
    if (!agent_is_running())
        agent_start();
    else if (one_in(3))
        agent_reload();
}

static void upset_broker(void)
{
    broker_set_down(one_in(2));
}

/* Several blocks of one file in flight, of which any may be acknowledged and checkpointed. */
static void acknowledge_out_of_order(void)
{
    broker_set_down(true);
    for (unsigned blocks = 2 + below(3); blocks; blocks--) {
        logs_append();
        agent_run_for(1100);
    }
    broker_acknowledge_some();
    agent_run_for(1100);
    if (one_in(2))
        crash();
}

static void upset_store(void)
{
    store_fail_after(1 + below(20), one_in(2) ? below(30) : 0);
}

static void settle(void)
{
    store_fail_after(0, 0);
    broker_set_down(false);
    if (!agent_is_running())
        agent_start();
    agent_run_for(TIME_TO_SETTLE);
}

/* The watermark is in the state, so what has been rotated is shipped before the state goes. */
static void lose_state(void)
{
    if (!logs_survive_state_loss())
        return;
    settle();
    agent_end(END_KILLED);
    agent_lose_state();
    agent_start();
    agent_run_for(0);
}

static void take_one_action(void)
{
    static const struct {
        unsigned weight;
        void (*act)(void);
    } actions[] = {
        {26, logs_append},
        {3, logs_append_late},
        {7, logs_rotate_by_rename},
        {7, logs_rotate_by_copy},
        {8, logs_compress},
        {2, logs_truncate},
        {3, logs_delete},
        {16, let_time_pass},
        {6, agent_step},
        {5, crash},
        {6, start_or_reload},
        {4, broker_acknowledge_some},
        {4, upset_broker},
        {2, upset_store},
        {1, lose_state},
        {2, acknowledge_out_of_order},
    };
    unsigned total = 0;
    for (size_t i = 0; i < LENGTH_OF(actions); i++)
        total += actions[i].weight;
    size_t chosen = 0;
    for (unsigned draw = below(total); draw >= actions[chosen].weight; chosen++)
        draw -= actions[chosen].weight;
    actions[chosen].act();
}

static bool run_sequence(const char *directory, uint64_t seed)
{
    world_reset(seed);
    oracle_reset();
    store_faults_reset();
    require(mkdir(directory, 0700) == 0, directory);
    /* Not drawn, so that the kept seeds stay the sequences that they were. */
    struct setup setup = {.directory = directory,
                          .olddir = seed % 8 == 0   ? "old"
                                    : seed % 8 == 4 ? "../attic"
                                                    : "."};
    setup.matches_rotated = one_in(2);
    setup.multiline = one_in(5);
    setup.container = one_in(5);
    setup.filters = one_in(5);
    setup.rate_limited = one_in(10);
    setup.utf16 = !setup.container && one_in(10);
    logs_reset(&setup, interlude);
    agent_configure(&setup);
    agent_start();
    for (unsigned actions = 5 + below(50); actions; actions--)
        take_one_action();
    settle();
    agent_end(END_CLEANLY);
    bool agrees = oracle_agrees();
    agent_free();
    logs_free();
    disk_remove_tree(directory);
    return agrees;
}

int main(int argc, char **argv)
{
    uint64_t count;
    uint64_t first_seed;
    if (argc != 3 || !span_to_u64(span_of(argv[1]), &count) || !span_to_u64(span_of(argv[2]), &first_seed)) {
        fputs("usage: model SEQUENCES FIRST_SEED\n", stderr);
        return 2;
    }
    setlinebuf(stdout);
    world.traces = count == 1;
    log_configure(&(struct log_config){.level = world.traces ? LEVEL_DEBUG : LEVEL_ERROR - 1});
    store_faults_install();
    AUTO_FREE char *temporary = allocated(realpath(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", NULL));
    AUTO_FREE char *parent = xasprintf("%s/logonce-model-XXXXXX", temporary);
    AUTO_FREE char *directory = xasprintf("%s/run", (char *)allocated(mkdtemp(parent)));
    printf("model: seeds %" PRIu64 " to %" PRIu64 "\n", first_seed, first_seed + count - 1);
    unsigned failed = 0;
    uint64_t seed = first_seed;
    for (; seed < first_seed + count && failed < FAILURES_SHOWN; seed++) {
        if (!run_sequence(directory, seed)) {
            printf("  see it with: make model SEQUENCES=1 SEED=%" PRIu64 "\n", seed);
            failed++;
        }
    }
    rmdir(parent);
    printf("model: %lu tokens, %lu stops and crashes, %lu failed writes or syncs of the state\n",
           oracle_tokens_checked, restarts, store_faults_fired);
    printf("model: %" PRIu64 " passed, %u failed\n", seed - first_seed - failed, failed);
    return failed || (count >= 100 && !store_faults_fired);
}

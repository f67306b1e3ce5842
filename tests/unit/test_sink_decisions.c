/* What a bulk reply means, how far to commit, which topic has room, and what an index is called. */
#include "sink/bulk_reply.h"
#include "sink/delivery.h"
#include "sink/index_name.h"
#include "sink/router.h"
#include "tests/unit/testing.h"

#define CREATED "{\"create\":{\"status\":201}}"
#define SEED 20270102

static enum item_outcome outcome_of(int status, const char *type, const char *reason, const char *more)
{
    AUTO_FREE char *reply = xasprintf(
        "{\"items\":[{\"create\":{\"error\":{\"type\":\"%s\",\"reason\":\"%s\"%s},\"status\":%d}}]}", type,
        reason, more, status);
    struct bulk_item item;
    assert_true(bulk_read_items(span_of(reply), &item, 1));
    return item.outcome;
}

TEST(only_faults_known_to_be_in_the_document_are_refusals)
{
    static const struct {
        enum item_outcome outcome;
        int status;
        const char *type, *reason;
    } cases[] = {
        {ITEM_PRESENT, 409, "version_conflict_engine_exception", "document already exists"},
        {ITEM_REFUSED, 400, "mapper_parsing_exception", "failed to parse field [a]: maximum shards open"},
        {ITEM_REFUSED, 400, "document_parsing_exception", "[1:9] failed to parse"},
        {ITEM_REFUSED, 400, "illegal_argument_exception", "Limit of total fields [1000] has been exceeded"},
        {ITEM_REFUSED, 400, "illegal_argument_exception", "Document contains at least one immense term"},
        {ITEM_HELD, 400, "illegal_argument_exception", "has [1000]/[1000] maximum shards open"},
        {ITEM_HELD, 400, "illegal_argument_exception", "no write index is defined for alias [a]"},
        {ITEM_HELD, 400, "illegal_argument_exception", "pipeline with id [a] does not exist"},
        {ITEM_HELD, 400, "validation_exception", "this action would add [2] total shards"},
        {ITEM_HELD, 400, "index_closed_exception", "closed"},
        {ITEM_HELD, 403, "cluster_block_exception", "index write (api)"},
        {ITEM_HELD, 404, "index_not_found_exception", "no such index"},
        {ITEM_HELD, 429, "mapper_exception", "rejected execution"},
        {ITEM_UNCLEAR, 400, "illegal_argument_exception", "something else"},
        {ITEM_UNKNOWN, 500, "exception", "something else"},
        {ITEM_UNKNOWN, 500, "mapper_exception", "timed out while waiting for a dynamic mapping update"},
        {ITEM_UNKNOWN, 503, "unavailable_shards_exception", "primary shard is not active"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++)
        assert_int_equal(outcome_of(cases[i].status, cases[i].type, cases[i].reason, ""), cases[i].outcome);
    assert_int_equal(outcome_of(500, "exception", "x", ",\"header\":{\"processor_type\":\"grok\"}"),
                     ITEM_REFUSED);
}

TEST(the_quick_check_passes_nothing_but_the_right_number_of_created_items)
{
    char reply[] = "{\"items\":[" CREATED "," CREATED "," CREATED "]}";
    for (size_t count = 0; count < 6; count++)
        assert_int_equal(bulk_all_created(span_of(reply), count), count == 3);
    for (size_t at = 1; at < strlen(reply); at++) {
        assert_false(bulk_all_created((struct span){reply, at}, 3));
        reply[at] ^= 1;
        assert_false(bulk_all_created(span_of(reply), 3));
        reply[at] ^= 1;
    }
}

TEST(a_reply_counts_only_with_one_sound_item_for_each_document)
{
    struct bulk_item items[3];
    struct span two =
        SPAN("{\"items\": [" CREATED ", {\"create\":{\"status\":201,\"failure_store\":\"used\"}}]}");
    assert_true(bulk_read_items(two, items, 2));
    assert_int_equal(items[0].outcome, ITEM_STORED);
    assert_int_equal(items[1].outcome, ITEM_REFUSED);
    assert_false(bulk_read_items(two, items, 1));
    assert_false(bulk_read_items(two, items, 3));
    assert_false(bulk_read_items(SPAN("{\"errors\":false}"), items, 1));
    assert_false(bulk_read_items(SPAN("{\"items\":[{\"create\":{}}]}"), items, 1));
    assert_false(bulk_read_items(SPAN("{\"items\":[" CREATED), items, 1));
}

TEST(the_commit_follows_the_unbroken_run_in_whatever_order_lanes_finish)
{
    enum { COUNT = 24 };
    unsigned seed = SEED;
    print_message("seed %u\n", seed);
    for (int round = 0; round < 2000; round++) {
        struct delivery deliveries[COUNT] = {0};
        struct run run = {.finished = NO_OFFSET};
        for (int i = 0; i < COUNT; i++) {
            deliveries[i].resume_at = 2 * i + 1;
            run_add(&run, &deliveries[i]);
        }
        while (run.oldest) {
            struct delivery *delivery = &deliveries[rand_r(&seed) % COUNT];
            if (delivery->state == DELIVERY_PENDING)
                delivery->state = rand_r(&seed) % 30 ? DELIVERY_FINISHED : DELIVERY_DROPPED;
            while ((delivery = run_take(&run)))
                assert_int_not_equal(delivery->state, DELIVERY_PENDING);
            int finished = 0;
            while (finished < COUNT && deliveries[finished].state == DELIVERY_FINISHED)
                finished++;
            assert_int_equal(run.finished, finished ? deliveries[finished - 1].resume_at : NO_OFFSET);
        }
    }
}

TEST(records_of_a_replaced_topic_commit_nothing_in_the_new_one)
{
    struct delivery old = {.resume_at = 1000}, new = {.resume_at = 1};
    struct run run = {.finished = 999};
    run_add(&run, &old);
    run_rewind(&run, 0);
    run_add(&run, &new);
    old.state = DELIVERY_FINISHED;
    assert_ptr_equal(run_take(&run), &old);
    assert_int_equal(run.finished, 0);
}

TEST(a_held_topic_leaves_every_other_its_share)
{
    assert_true(window_has_room((size_t[]){99}, 1, 0, 100));
    assert_false(window_has_room((size_t[]){100}, 1, 0, 100));
    assert_false(window_has_room((size_t[]){75, 0}, 2, 0, 100));
    assert_true(window_has_room((size_t[]){500, 24}, 2, 1, 100));
    assert_false(window_has_room((size_t[]){500, 25}, 2, 1, 100));
}

static void assert_named(const char *pattern, struct span source, const char *expected)
{
    AUTO_BUF name = {0};
    assert_null(index_pattern_fault(pattern));
    index_name(pattern, source, SPAN("App.Logs"), &name);
    assert_string_equal(buf_text(&name), expected);
}

TEST(a_file_keeps_its_lane_while_in_flight_and_then_takes_the_idlest)
{
    static struct router router;
    struct delivery first = {.weight = 10}, second = {.weight = 1}, other = {.weight = 50};
    assert_int_equal(router_add(&router, 2, 0, false, &first), 0);
    assert_int_equal(router_add(&router, 2, 2, false, &other), 1);
    router_remove(&router, &other);
    assert_int_equal(router_add(&router, 2, 0, false, &second), 0);
    assert_int_equal(router_add(&router, 2, 2, true, &other), 0);
    router_remove(&router, &first);
    assert_int_equal(router_add(&router, 2, 0, false, &first), 0);
    router_remove(&router, &first);
    router_remove(&router, &second);
    assert_int_equal(router_add(&router, 2, 0, false, &first), 1);
}

TEST(any_source_makes_one_valid_index_name)
{
    assert_named("logs-{source}-{topic}", SPAN("nginx"), "logs-nginx-app.logs");
    assert_named("logs-{source}", SPAN("../_all,*\"\0?#\xff"), "logs-..__all_______");
    assert_named("{source}", SPAN(".security"), "xsecurity");
    assert_named("{source}", SPAN(""), "unknown");
    const char *const bad[] = {"", "_a", "A", "a*", "a/b", "a-{host}", "{source}{source}{source}"};
    for (size_t i = 0; i < LENGTH_OF(bad); i++)
        assert_non_null(index_pattern_fault(bad[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_faults_known_to_be_in_the_document_are_refusals),
        cmocka_unit_test(the_quick_check_passes_nothing_but_the_right_number_of_created_items),
        cmocka_unit_test(a_reply_counts_only_with_one_sound_item_for_each_document),
        cmocka_unit_test(the_commit_follows_the_unbroken_run_in_whatever_order_lanes_finish),
        cmocka_unit_test(records_of_a_replaced_topic_commit_nothing_in_the_new_one),
        cmocka_unit_test(a_held_topic_leaves_every_other_its_share),
        cmocka_unit_test(a_file_keeps_its_lane_while_in_flight_and_then_takes_the_idlest),
        cmocka_unit_test(any_source_makes_one_valid_index_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

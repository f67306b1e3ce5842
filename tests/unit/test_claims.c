#include "common/map.h"
#include "dedup/claims.h"
#include "tests/unit/testing.h"

#include <endian.h>

static struct claims claims;

static enum claim_fit add(const char *name, uint64_t start, uint64_t end, uint64_t hash)
{
    return claims_add(&claims, CLAIM_FILE, span_of(name), &(struct file_label){0},
                      (struct claim){.start = start, .end = end, .hash = hash});
}

static enum verdict verdict_on(enum claim_kind kind, struct claim claim, uint64_t claimed, uint64_t done_hash)
{
    uint64_t done[] = {htobe64(99), htobe64(done_hash)};
    claims_clear(&claims);
    claims_add(&claims, kind, SPAN("a"), &(struct file_label){0}, claim);
    claims_judge(&claims, &claims.keys.items[0], claimed, MAP_KEY(done));
    return claims.all.items[0].verdict;
}

TEST(a_block_is_new_at_the_mark_a_duplicate_by_its_hash_and_otherwise_in_doubt)
{
    struct claim block = {.start = 100, .end = 200, .hash = 7};
    assert_int_equal(verdict_on(CLAIM_FILE, block, 100, 8), VERDICT_NEW);
    assert_int_equal(verdict_on(CLAIM_FILE, block, 200, 7), VERDICT_DUPLICATE);
    assert_int_equal(verdict_on(CLAIM_FILE, block, 101, 8), VERDICT_IN_DOUBT);
    assert_int_equal(verdict_on(CLAIM_FILE, block, 5000, 8), VERDICT_IN_DOUBT);
    block.distrusted = true;
    assert_int_equal(verdict_on(CLAIM_FILE, block, 100, 8), VERDICT_IN_DOUBT);
    assert_int_equal(verdict_on(CLAIM_FILE, block, 200, 7), VERDICT_IN_DOUBT);
}

TEST(a_jump_past_the_mark_is_doubted_in_a_file_and_not_in_a_partition)
{
    struct claim block = {.start = 100, .end = 200, .hash = 7};
    assert_int_equal(verdict_on(CLAIM_PARTITION, block, 40, 8), VERDICT_NEW);
    assert_int_equal(verdict_on(CLAIM_FILE, block, 40, 8), VERDICT_IN_DOUBT);
    assert_int_equal(claims.all.items[0].skipped, 60);
}

TEST(each_claim_raises_the_mark_for_the_next)
{
    claims_clear(&claims);
    add("a", 0, 100, 1);
    add("b", 0, 10, 2);
    add("a", 100, 200, 3);
    add("a", 200, 300, 4);
    claims_judge(&claims, &claims.keys.items[0], 150, MAP_KEY((uint64_t){htobe64(1)}));
    assert_int_equal(claims.all.items[0].verdict, VERDICT_DUPLICATE);
    assert_int_equal(claims.all.items[2].verdict, VERDICT_IN_DOUBT);
    assert_int_equal(claims.all.items[3].verdict, VERDICT_NEW);
}

TEST(a_batch_takes_no_range_twice)
{
    claims_clear(&claims);
    assert_int_equal(add("a", 0, 100, 1), CLAIM_ADDED);
    assert_int_equal(add("a", 100, 200, 2), CLAIM_ADDED);
    assert_int_equal(add("b", 0, 100, 1), CLAIM_ADDED);
    assert_int_equal(add("a", 0, 100, 1), CLAIM_TWIN);
    assert_int_equal(add("a", 0, 100, 5), CLAIM_LATER);
    assert_int_equal(add("a", 199, 300, 6), CLAIM_LATER);
    struct claim resent = {.start = 100, .end = 200, .hash = 2, .distrusted = true};
    assert_int_equal(claims_add(&claims, CLAIM_FILE, SPAN("a"), &(struct file_label){0}, resent),
                     CLAIM_LATER);
    assert_int_equal(claims.all.count, 3);
}

TEST(a_full_batch_keeps_its_keys_apart_and_takes_no_more)
{
    claims_clear(&claims);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < CLAIMS_MAX - 1; i++) {
            AUTO_FREE char *name = xasprintf("%d", i);
            assert_int_equal(add(name, 0, 1, 0), round ? CLAIM_TWIN : CLAIM_ADDED);
        }
    }
    assert_int_equal(add("last", 0, 1, 0), CLAIM_ADDED);
    assert_int_equal(add("one more", 0, 1, 0), CLAIM_LATER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_is_new_at_the_mark_a_duplicate_by_its_hash_and_otherwise_in_doubt),
        cmocka_unit_test(a_jump_past_the_mark_is_doubted_in_a_file_and_not_in_a_partition),
        cmocka_unit_test(each_claim_raises_the_mark_for_the_next),
        cmocka_unit_test(a_batch_takes_no_range_twice),
        cmocka_unit_test(a_full_batch_keeps_its_keys_apart_and_takes_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

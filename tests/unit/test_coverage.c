#include "sink/verify/coverage.h"
#include "tests/unit/testing.h"

#define SEED 20270102
#define FILE_SIZE 300

static void assert_marks(const range_set *set, const bool expected[FILE_SIZE])
{
    bool actual[FILE_SIZE] = {0};
    VEC_FOREACH (range, set) {
        assert_true(range->start < range->end && (range == set->items || range[-1].end < range->start));
        memset(actual + range->start, true, (size_t)(range->end - range->start));
    }
    assert_memory_equal(actual, expected, sizeof actual);
}

static void check_random_documents(unsigned *seed)
{
    struct coverage coverage = {0};
    bool missing[FILE_SIZE], doubled[FILE_SIZE] = {0}, owned[FILE_SIZE] = {0};
    memset(missing, true, sizeof missing);
    for (int offset = 0; offset < FILE_SIZE - 20; offset += rand_r(seed) % 20) {
        int span = 1 + rand_r(seed) % 15;
        int gap = rand_r(seed) % 3   ? 0
                  : rand_r(seed) % 2 ? -(rand_r(seed) % span)
                                     : rand_r(seed) % (MIN(offset, 40) + 1);
        coverage_add(&coverage, offset, span, gap);
        for (int at = offset - gap; at < offset + span; at++) {
            missing[at] = false;
            doubled[at] |= at >= offset && owned[at];
            owned[at] |= at >= offset;
        }
    }
    for (int at = 0; at < FILE_SIZE; at++)
        missing[at] &= (at && missing[at - 1]) || (at + 1 < FILE_SIZE && missing[at + 1]);
    range_set holes = {0};
    coverage_missing(&coverage, (struct range){0, FILE_SIZE}, &holes);
    assert_marks(&holes, missing);
    assert_marks(&coverage.doubled, doubled);
    VEC_FREE(&holes);
    coverage_free(&coverage);
}

TEST(ranges_agree_with_a_count_of_every_byte)
{
    unsigned seed = SEED;
    print_message("seed %u\n", seed);
    for (int round = 0; round < 5000; round++)
        check_random_documents(&seed);
}

TEST(a_whole_file_takes_no_memory_however_many_lines_were_filtered)
{
    struct coverage coverage = {0};
    for (int64_t offset = 10; offset < 1000000; offset += 20)
        coverage_add(&coverage, offset, 10, 10);
    assert_int_equal(coverage.covered.count + coverage.held.count + coverage.doubled.count, 2);
    coverage_free(&coverage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranges_agree_with_a_count_of_every_byte),
        cmocka_unit_test(a_whole_file_takes_no_memory_however_many_lines_were_filtered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

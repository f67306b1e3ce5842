#include "agent/track/index.h"
#include "tests/unit/testing.h"

#define LINKS 1000
#define KEYS 37

TEST(links_of_a_key_keep_their_order_while_the_index_grows)
{
    static struct index_link places[LINKS];
    struct index index = {0};
    assert_null(index_next(&index, 0, NULL));
    for (uint64_t i = 0; i < LINKS; i++)
        index_move(&index, &places[i], i % KEYS);
    index_move(&index, &places[0], KEYS);
    index_remove(&index, &places[1]);
    index_remove(&index, &places[1]);
    assert_int_equal(index.count, LINKS - 1);
    assert_ptr_equal(index_next(&index, KEYS, NULL), &places[0].link);
    for (uint64_t key = 0; key < KEYS; key++) {
        const struct link *link = NULL;
        for (uint64_t i = key < 2 ? key + KEYS : key; i < LINKS; i += KEYS) {
            link = index_next(&index, key, link);
            assert_ptr_equal(link, &places[i].link);
        }
        assert_null(index_next(&index, key, link));
    }
    index_free(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_of_a_key_keep_their_order_while_the_index_grows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

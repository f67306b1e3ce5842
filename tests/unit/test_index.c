#include "agent/track/index.h"
#include "tests/unit/testing.h"

#define ITEMS 1000
#define KEYS 37

struct item {
    uint64_t key;
    struct index_link link;
};

static uint64_t key_of(const struct index_link *link)
{
    return INDEX_OWNER(link, struct item, link)->key;
}

static size_t count_with_key(const struct index *index, uint64_t key)
{
    size_t count = 0;
    CHAIN_FOREACH (item, index_chain(index, key), struct item, link)
        count += item->key == key;
    return count;
}

TEST(items_are_found_by_key_while_the_index_grows)
{
    static struct item items[ITEMS];
    size_t expected[KEYS + 1] = {0};
    struct index index = {0};
    assert_null(index_chain(&index, 0));
    for (uint64_t i = 0; i < ITEMS; i++) {
        items[i].key = i % KEYS;
        index_file(&index, &items[i].link, key_of);
        expected[i % KEYS] += i >= 2;
    }
    items[0].key = KEYS;
    expected[KEYS] = 1;
    index_file(&index, &items[0].link, key_of);
    index_remove(&index, &items[1].link);
    index_remove(&index, &items[1].link);
    assert_int_equal(index.count, ITEMS - 1);
    for (uint64_t key = 0; key <= KEYS; key++)
        assert_int_equal(count_with_key(&index, key), expected[key]);
    INDEX_FOREACH (item, &index, struct item, link)
        index_remove(&index, &item->link);
    assert_int_equal(index.count, 0);
    index_free(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(items_are_found_by_key_while_the_index_grows)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

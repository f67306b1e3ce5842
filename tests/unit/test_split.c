/* Halving random blocks down to the smallest pieces keeps their text, their coverage and distinct offsets. */
#include "agent/produce/split.h"
#include "common/escape.h"
#include "tests/unit/testing.h"

#include <stdio.h>

static unsigned seed;

static size_t below(size_t limit)
{
    return (size_t)rand_r(&seed) % limit;
}

static void add_characters(struct buf *text)
{
    static const char *const characters[] = {"a", "é", "語", "😀"};
    for (size_t left = 1 + below(below(4) ? 20 : 900); left; left--)
        buf_add(text, span_of(characters[below(LENGTH_OF(characters))]));
}

static struct block random_block(struct buf *text, struct buf *table)
{
    bool with_table = below(2);
    struct block block = {.start = below(1000)};
    block.end = block.start;
    for (size_t left = 1 + below(6); left; left--) {
        AUTO_BUF line = {0};
        add_characters(&line);
        if (with_table) {
            struct event event = {buf_span(&line), .covers_from = block.end, .offset = block.end + below(9)};
            block.end = event.end = event.offset + 1 + (below(2) ? line.len * 2 : line.len / 2);
            block_add_event(text, table, &event);
        } else {
            buf_printf(text, "%s%s%s", below(3) ? "" : "\n", buf_text(&line), below(2) ? "\n" : "\r\n");
            block.end = block.start + text->len;
        }
    }
    block.text = buf_span(text);
    block.table = buf_span(table);
    return block;
}

struct tally {
    struct buf text;
    uint64_t covered;
    uint64_t offsets_from;
    size_t pieces;
};

static void tally_events(const struct block *block, struct tally *tally)
{
    assert_true(block_is_sound(block));
    assert_int_equal(block->start, tally->covered);
    struct event_reader reader = block_events(block);
    for (struct event event; event_next(&reader, &event);) {
        assert_int_equal(event.covers_from, tally->covered);
        assert_true(event.offset >= tally->offsets_from && event.end > event.offset);
        assert_true(utf8_valid(event.text));
        buf_add(&tally->text, event.text);
        tally->covered = event.end;
        tally->offsets_from = event.offset + 1;
        tally->pieces += (event.flags & EVENT_SPLIT) != 0;
    }
}

static void halve_to_the_end(const struct block *block, struct tally *tally)
{
    struct block halves[2];
    struct buf storage[2] = {0};
    if (!split_between_events(block, halves) && !split_event(block, halves, storage)) {
        assert_true(block->text.len < 140);
        tally_events(block, tally);
        return;
    }
    for (int i = 0; i < 2; i++) {
        halve_to_the_end(&halves[i], tally);
        buf_free(&storage[i]);
    }
}

TEST(halves_hold_what_the_whole_held)
{
    size_t pieces = 0;
    for (int round = 0; round < 2000; round++) {
        AUTO_BUF text = {0};
        AUTO_BUF table = {0};
        struct block block = random_block(&text, &table);
        struct tally whole = {.covered = block.start};
        struct tally halved = whole;
        tally_events(&block, &whole);
        halve_to_the_end(&block, &halved);
        assert_true(span_equal(buf_span(&whole.text), buf_span(&halved.text)));
        assert_int_equal(halved.covered, block.end);
        pieces += halved.pieces;
        buf_free(&whole.text);
        buf_free(&halved.text);
    }
    assert_true(pieces > 0);
}

int main(void)
{
    seed = number_from_environment("SEED", 1);
    printf("SEED=%u\n", seed);
    const struct CMUnitTest tests[] = {cmocka_unit_test(halves_hold_what_the_whole_held)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

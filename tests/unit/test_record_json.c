#include "common/escape.h"
#include "common/json.h"
#include "common/record_json.h"
#include "tests/unit/testing.h"

#include <ctype.h>

#define KEY "0f8fad5b-d9cb-569f-a165-70867728950e"
#define SEED 7

static void write_record(struct block *block, const struct event *event, struct buf *out)
{
    CLEANUP(json_writer_free) struct json_writer writer = {0};
    assert_int_equal(uuid_parse(KEY, block->stream_id), 0);
    json_writer_begin(&writer, block);
    json_writer_add(&writer, event, out);
}

static struct span draw_text(unsigned *seed, struct buf *text)
{
    static const char *const parts[] = {"a",  "\"",   "\\",   "\\x", "FF", "\\u005cx",
                                        "\n", "\xff", "\xc3", "é",   "😀",  "}"};
    for (int left = rand_r(seed) % 8; left >= 0; left--) {
        const char *part = parts[(size_t)rand_r(seed) % LENGTH_OF(parts)];
        buf_add(text, rand_r(seed) % 20 ? span_of(part) : SPAN("\0"));
    }
    return buf_span(text);
}

static void assert_round_trip(struct block *block, const struct event *event)
{
    AUTO_BUF record = {0};
    CLEANUP(json_storage_free) struct json_storage storage = {0};
    write_record(block, event, &record);
    struct json_value whole;
    assert_true(json_parse(buf_span(&record), &whole) && utf8_valid(buf_span(&record)));
    struct block read;
    struct field fields[BLOCK_FIELDS_MAX];
    assert_int_equal(record_json_decode(SPAN(KEY), buf_span(&record), &read, fields, &storage), RECORD_BLOCK);
    assert_true(span_equal(read.host, block->host) && span_equal(read.path, block->path) &&
                span_equal(read.source, block->source) && span_equal(read.parser, block->parser));
    assert_true(read.resent == block->resent && read.read_time_ns == block->read_time_ns);
    assert_int_equal(uuid_compare(read.stream_id, block->stream_id), 0);
    assert_int_equal(read.field_count, block->field_count);
    for (size_t i = 0; i < read.field_count; i++)
        assert_true(span_equal(fields[i].name, block->fields[i].name) &&
                    span_equal(fields[i].value, block->fields[i].value));
    struct event_reader reader = block_events(&read);
    struct event got = {0};
    assert_true(event_next(&reader, &got) && span_equal(got.text, event->text));
    assert_true(got.offset == event->offset && got.end == event->end &&
                got.covers_from == event->covers_from && got.flags == event->flags &&
                got.time_ns == event->time_ns);
    assert_false(event_next(&reader, &got));
}

TEST(any_event_comes_back_byte_for_byte)
{
    unsigned seed = SEED;
    for (int round = 0; round < 5000; round++) {
        struct buf texts[6] = {0};
        struct field fields[] = {{draw_text(&seed, &texts[0]), draw_text(&seed, &texts[1])},
                                 {SPAN("b"), SPAN("")}};
        struct block block = {.read_time_ns = 1798900511123000000,
                              .host = draw_text(&seed, &texts[2]),
                              .path = draw_text(&seed, &texts[3]),
                              .source = draw_text(&seed, &texts[4]),
                              .parser = round % 2 ? SPAN("json") : SPAN(""),
                              .fields = fields,
                              .field_count = (size_t)round % 3,
                              .resent = round % 5 == 0};
        uint64_t base = round % 7 ? 0 : OFFSET_MAX - 10;
        struct event event = {.text = draw_text(&seed, &texts[5]),
                              .offset = base + (uint64_t)rand_r(&seed) % 5,
                              .covers_from = base + (uint64_t)rand_r(&seed) % 5,
                              .end = base + 10,
                              .time_ns = round % 4 ? 0 : 1700000000123456789,
                              .flags =
                                  (uint32_t)rand_r(&seed) % 512 & ~(round % 2 ? EVENT_STDOUT : EVENT_STDERR)};
        assert_round_trip(&block, &event);
        for (size_t i = 0; i < LENGTH_OF(texts); i++)
            buf_free(&texts[i]);
    }
}

static enum record_kind kind_of(struct span key, struct span value)
{
    CLEANUP(json_storage_free) struct json_storage storage = {0};
    struct block block;
    struct field fields[BLOCK_FIELDS_MAX];
    return record_json_decode(key, value, &block, fields, &storage);
}

static bool extends(struct block *block, const struct event *event, struct block *read,
                    struct json_storage *storage)
{
    AUTO_BUF record = {0};
    AUTO_BUF scratch = {0};
    write_record(block, event, &record);
    return record_json_extend(SPAN(KEY), buf_span(&record), read, storage, &scratch);
}

TEST(only_the_next_event_of_the_same_block_extends_it)
{
    struct block block = {.read_time_ns = 5000000, .path = SPAN("a\"b")};
    const struct event events[] = {
        {.text = SPAN("first\t"), .offset = 2, .end = 9, .covers_from = 2},
        {.text = SPAN("\"second\xff"),
         .offset = 11,
         .end = 20,
         .covers_from = 9,
         .time_ns = 7,
         .flags = EVENT_STDERR},
    };
    AUTO_BUF first = {0};
    CLEANUP(json_storage_free) struct json_storage storage = {0};
    struct block read;
    struct field fields[BLOCK_FIELDS_MAX];
    write_record(&block, &events[0], &first);
    assert_int_equal(record_json_decode(SPAN(KEY), buf_span(&first), &read, fields, &storage), RECORD_BLOCK);

    assert_false(extends(&block, &events[0], &read, &storage));
    assert_false(
        extends(&block, &(struct event){.offset = 10, .end = 12, .covers_from = 10}, &read, &storage));
    assert_false(
        extends(&(struct block){.read_time_ns = 6000000, .path = block.path}, &events[1], &read, &storage));
    assert_false(
        extends(&(struct block){.read_time_ns = 5000000, .path = SPAN("c")}, &events[1], &read, &storage));
    assert_true(extends(&block, &events[1], &read, &storage));

    assert_true(block_is_sound(&read) && read.start == 2 && read.end == 20 &&
                span_equal(read.path, block.path));
    struct event_reader reader = block_events(&read);
    for (const struct event *event = events; event < events + LENGTH_OF(events); event++) {
        struct event got = {0};
        assert_true(event_next(&reader, &got) && span_equal(got.text, event->text));
        assert_true(got.offset == event->offset && got.end == event->end && got.flags == event->flags &&
                    got.time_ns == event->time_ns);
    }
}

TEST(a_key_is_a_uuid_in_either_case)
{
    uuid_t expected, got;
    assert_int_equal(uuid_parse(KEY, expected), 0);
    char key[] = KEY;
    for (size_t i = 0; i < RECORD_KEY_LEN; i++) {
        key[i] = 'g';
        assert_false(record_key_parse(span_of(key), got));
        key[i] = (char)toupper(KEY[i]);
        assert_true(record_key_parse(span_of(key), got) && uuid_compare(got, expected) == 0);
    }
}

TEST(other_json_is_foreign_and_a_later_format_is_held)
{
    AUTO_BUF record = {0};
    write_record(&(struct block){0}, &(struct event){.text = SPAN("a\"\xff"), .end = 4}, &record);
    assert_int_equal(kind_of(SPAN(KEY), buf_span(&record)), RECORD_BLOCK);
    assert_int_equal(kind_of(SPAN(""), buf_span(&record)), RECORD_FOREIGN);
    assert_int_equal(kind_of(SPAN("1f8fad5b-d9cb-569f-a165-70867728950e"), buf_span(&record)),
                     RECORD_FOREIGN);
    for (size_t len = 0; len < record.len; len++)
        assert_int_equal(kind_of(SPAN(KEY), (struct span){record.data, len}), RECORD_FOREIGN);
    assert_int_equal(kind_of(SPAN(KEY), SPAN("{\"logonce\":{\"format\":2}}")), RECORD_NEWER);
}

int main(void)
{
    printf("SEED=%d\n", SEED);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_event_comes_back_byte_for_byte),
        cmocka_unit_test(only_the_next_event_of_the_same_block_extends_it),
        cmocka_unit_test(a_key_is_a_uuid_in_either_case),
        cmocka_unit_test(other_json_is_foreign_and_a_later_format_is_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

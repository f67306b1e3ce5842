/* Blocks, records and document ids. The fixed values are those of released data: never change them. */
#include "common/record.h"
#include "sink/document.h"
#include "sink/foreign_id.h"
#include "tests/unit/testing.h"

#define KEY SPAN("00112233-4455-6677-8899-aabbccddeeff")
#define STREAM_ID                                                                                      \
    {                                                                                                  \
        0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff \
    }

static void assert_id(const char *host, uint64_t offset, struct span text, const char *expected)
{
    struct block block = {.stream_id = STREAM_ID, .host = span_of(host)};
    char id[EVENT_ID_LEN + 1] = "";
    event_id(block.stream_id, event_id_seed(&block), &(struct event){.text = text, .offset = offset}, id);
    assert_string_equal(id, expected);
}

TEST(document_ids_are_fixed)
{
    char long_text[300];
    memset(long_text, 'x', sizeof long_text);
    assert_id("web-1", 0, SPAN("hello"), "ABEiM0RVZncAAAAAAADWBFfJ");
    assert_id("web-1", 0x0102030405, SPAN("hello"), "ABEiM0RVZncAAQIDBAXWBFfJ");
    assert_id("web-2", 0, SPAN("hello"), "ABEiM0RVZncAAAAAAAChQVlu");
    assert_id("web-1", OFFSET_MAX, (struct span){long_text, sizeof long_text}, "ABEiM0RVZnf_______8BMTMu");
}

TEST(ids_of_other_producers_records_are_fixed)
{
    char id[EVENT_ID_LEN + 1] = "", name[EVENT_ID_LEN + 1] = "";
    AUTO_BUF given = {0};
    struct conf_list fields = {(const char *[]){"id"}, 1};
    assert_true(document_foreign_id(SPAN("{\"id\":\"o-1\"}"), &fields, &given));
    foreign_id_from_given(SPAN("orders"), buf_span(&given), 7, id, name);
    assert_string_equal(id, "Zf6Lwya0WZqSiSnjGJ-r2aFX");
    assert_string_equal(name, "Zf6Lwya0WZqSiSnjGJ89OkN5");
    foreign_id_from_place(&(struct origin){SPAN("orders"), 2, 9, 1798900511123}, SPAN("key"), SPAN("value"),
                          id, name);
    assert_string_equal(id, "qIzNyfpJdP0AAAAAAAlA_spJ");
    assert_string_equal(name, "qIzNyfpJdP0AAAAHn-4405TC");
}

static void assert_events(const struct block *block, const char *expected)
{
    AUTO_BUF shown = {0};
    assert_true(block_is_sound(block));
    struct event_reader reader = block_events(block);
    for (struct event event; event_next(&reader, &event);)
        buf_printf(&shown, "<%.*s %d,%d,%d f%u t%d>", SPAN_ARG(event.text), (int)event.covers_from,
                   (int)event.offset, (int)event.end, event.flags, (int)event.time_ns);
    assert_string_equal(buf_text(&shown), expected);
}

TEST(lines_are_events_and_cover_what_made_none)
{
    struct block block = {.start = 90, .end = 120, .text = SPAN("one\r\n\n\r\n\0\0two\nthree\r")};
    assert_events(&block, "<one 90,100,105 f0 t0><two 105,110,114 f0 t0><three 114,114,120 f0 t0>");
}

#define TABLE_TEXT SPAN("a\nb\nc\n")
#define TABLE                   \
    SPAN("\x03\xc8\x01\x04\x00" \
         "\x01\x0a\x32\x13\xac\x02")

TEST(the_event_table_is_fixed)
{
    AUTO_BUF text = {0};
    AUTO_BUF table = {0};
    block_add_event(&text, &table, &(struct event){SPAN("a\nb"), 296, 300, 100, 0, 0});
    block_add_event(&text, &table,
                    &(struct event){SPAN("c"), 260, 310, 300, 300, EVENT_SPLIT | EVENT_STDERR});
    assert_span_equal(buf_span(&text), TABLE_TEXT);
    assert_span_equal(buf_span(&table), TABLE);
    assert_events(&(struct block){.start = 100, .end = 310, .text = TABLE_TEXT, .table = TABLE},
                  "<a\nb 100,296,300 f0 t0><c 300,260,310 f9 t300>");
}

TEST(a_block_whose_parts_disagree_is_unsound)
{
    const struct block unsound[] = {
        {.start = 5, .end = 4},
        {.end = OFFSET_MAX + 1},
        {.end = 3, .text = SPAN("four")},
        {.start = 100, .end = 311, .text = TABLE_TEXT, .table = TABLE},
        {.start = 100, .end = 309, .text = TABLE_TEXT, .table = TABLE},
        {.start = 100, .end = 310, .text = SPAN("a\nb\nc"), .table = TABLE},
        {.start = 100, .end = 310, .text = SPAN("a\nb\nc\nd\n"), .table = TABLE},
        {.start = 100, .end = 310, .text = TABLE_TEXT, .table = {TABLE.data, TABLE.len - 1}},
        {.end = 2, .text = SPAN("a\n"), .table = SPAN("\x01\x02\x03\x00")},
    };
    for (size_t i = 0; i < LENGTH_OF(unsound); i++)
        if (block_is_sound(&unsound[i]))
            fail_msg("block %zu passed", i);
}

static rd_kafka_headers_t *sample_headers(void)
{
    const struct field fields[] = {{SPAN("service.name"), SPAN("shop")}, {SPAN("empty"), SPAN("")}};
    return record_headers(&(struct block){STREAM_ID, 100, 310, 1798900000123456789, SPAN("web-1"),
                                          SPAN("/log/\xff.log"), SPAN("app"), SPAN("json"), fields,
                                          LENGTH_OF(fields), true, TABLE_TEXT, TABLE});
}

/* Frees the headers. */
static void assert_sample_headers(rd_kafka_headers_t *headers)
{
    AUTO_BUF shown = {0};
    const char *name;
    const void *value;
    size_t len;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value, &len); i++) {
        buf_printf(&shown, " %s=", name);
        buf_add(&shown, (struct span){value, len});
    }
    rd_kafka_headers_destroy(headers);
    assert_span_equal(buf_span(&shown),
                      SPAN(" logonce=1 start=100 end=310 time=1798900000123 host=web-1 path=/log/\xff.log"
                           " source=app parser=json events=\x03\xc8\x01\x04\x00\x01\x0a\x32\x13\xac\x02"
                           " resent=1 field.service.name=shop field.empty="));
}

TEST(record_headers_are_fixed_and_read_back)
{
    rd_kafka_headers_t *headers = sample_headers();
    struct block block;
    struct field fields[BLOCK_FIELDS_MAX];
    assert_int_equal(record_decode(KEY, TABLE_TEXT, headers, &block, fields), RECORD_BLOCK);
    const uuid_t id = STREAM_ID;
    assert_memory_equal(block.stream_id, id, sizeof id);
    assert_sample_headers(record_headers(&block));
    assert_sample_headers(headers);
}

/* A NULL value removes the header. */
static enum record_kind kind_with(struct span key, const char *name, const char *value, int times)
{
    rd_kafka_headers_t *headers = sample_headers();
    rd_kafka_header_remove(headers, name);
    for (int i = 0; value && i < times; i++)
        rd_kafka_header_add(headers, name, -1, value, -1);
    struct block block;
    struct field fields[BLOCK_FIELDS_MAX];
    enum record_kind kind = record_decode(key, TABLE_TEXT, headers, &block, fields);
    rd_kafka_headers_destroy(headers);
    return kind;
}

TEST(foreign_newer_and_corrupt_records_are_told_apart)
{
    assert_int_equal(kind_with(KEY, "unknown", "ignored", 1), RECORD_BLOCK);
    assert_int_equal(kind_with(KEY, "logonce", NULL, 1), RECORD_FOREIGN);
    assert_int_equal(kind_with(SPAN("any key"), "logonce", "2", 1), RECORD_NEWER);
    assert_int_equal(kind_with(SPAN("any key"), "logonce", "1", 1), RECORD_CORRUPT);
    assert_int_equal(kind_with(KEY, "logonce", "one", 1), RECORD_CORRUPT);
    assert_int_equal(kind_with(KEY, "start", NULL, 1), RECORD_CORRUPT);
    assert_int_equal(kind_with(KEY, "end", "-310", 1), RECORD_CORRUPT);
    assert_int_equal(kind_with(KEY, "time", "9999999999999999999", 1), RECORD_CORRUPT);
    assert_int_equal(kind_with(KEY, "field.x", "y", BLOCK_FIELDS_MAX - 2), RECORD_BLOCK);
    assert_int_equal(kind_with(KEY, "field.x", "y", BLOCK_FIELDS_MAX - 1), RECORD_CORRUPT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(document_ids_are_fixed),
        cmocka_unit_test(ids_of_other_producers_records_are_fixed),
        cmocka_unit_test(lines_are_events_and_cover_what_made_none),
        cmocka_unit_test(the_event_table_is_fixed),
        cmocka_unit_test(a_block_whose_parts_disagree_is_unsound),
        cmocka_unit_test(record_headers_are_fixed_and_read_back),
        cmocka_unit_test(foreign_newer_and_corrupt_records_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

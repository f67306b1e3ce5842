/* The input is a record: headers as NAME=VALUE, each ended by |, then the value. */
#include "common/record.h"
#include "sink/parse/words.h"
#include "tests/fuzz/documents.h"
#include "tests/fuzz/fuzz.h"

#define KEY SPAN("6ba7b810-9dad-51d1-80b4-00c04fd430c8")

static void check_events(const struct block *block)
{
    static struct builder *builder;
    builder = builder ? builder : builder_new(NULL);
    builder_start_block(builder, block);
    uint64_t covered = block->start;
    struct event_reader reader = block_events(block);
    for (struct event event; event_next(&reader, &event); covered = event.end) {
        assert(event.covers_from == covered && event.end >= covered && event.end <= block->end);
        assert(event.offset <= event.end && event.text.data >= block->text.data);
        assert(event.text.data + event.text.len <= block->text.data + block->text.len);
        AUTO_BUF document = {0};
        document_add(builder, &event, &document);
        assert_sound_document(buf_span(&document), block, &event);
        document.len = 0;
        document_add_refused(builder, &event, block->source, &document);
        assert_sound_document(buf_span(&document), block, &event);
    }
    assert(!block->table.len || covered == block->end);
}

static void check_round_trip(const struct block *block)
{
    struct block again;
    struct field fields[BLOCK_FIELDS_MAX];
    rd_kafka_headers_t *headers = record_headers(block);
    enum record_kind kind = record_decode(KEY, block->text, headers, &again, fields);
    assert(kind == RECORD_BLOCK && again.start == block->start && again.end == block->end);
    assert(again.read_time_ns == block->read_time_ns && again.field_count == block->field_count);
    assert(span_equal(again.path, block->path) && span_equal(again.table, block->table));
    rd_kafka_headers_destroy(headers);
}

static void fuzz(struct span input)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(8);
    while (input.len && memchr(input.data, '|', input.len)) {
        struct span value = take_until(&input, '|'), name = take_until(&value, '=');
        rd_kafka_header_add(headers, name.data, (ssize_t)name.len, value.data, (ssize_t)value.len);
    }
    struct block block;
    struct field fields[BLOCK_FIELDS_MAX];
    if (record_decode(KEY, input, headers, &block, fields) == RECORD_BLOCK) {
        check_events(&block);
        check_round_trip(&block);
    }
    rd_kafka_headers_destroy(headers);
}

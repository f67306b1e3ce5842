/* The input is a record's value. What is read as ours must be written and read again as the same event. */
#include "common/record_json.h"
#include "tests/fuzz/fuzz.h"

#define KEY SPAN("6ba7b810-9dad-51d1-80b4-00c04fd430c8")

static bool rewrite(struct span value, struct buf *out)
{
    CLEANUP(json_storage_free) struct json_storage storage = {0};
    struct block block;
    struct field fields[BLOCK_FIELDS_MAX];
    if (record_json_decode(KEY, value, &block, fields, &storage) != RECORD_BLOCK)
        return false;
    CLEANUP(json_writer_free) struct json_writer writer = {0};
    json_writer_begin(&writer, &block);
    struct event_reader reader = block_events(&block);
    for (struct event event; event_next(&reader, &event);)
        json_writer_add(&writer, &event, out);
    return true;
}

static void fuzz(struct span input)
{
    AUTO_BUF first = {0};
    AUTO_BUF second = {0};
    if (!rewrite(input, &first))
        return;
    assert(oracle_is_document(buf_span(&first)));
    bool read_again = rewrite(buf_span(&first), &second);
    assert(read_again && span_equal(buf_span(&first), buf_span(&second)));
}

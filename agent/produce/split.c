#include "agent/produce/split.h"

#include "common/escape.h"

#define SPLIT_TEXT_MIN 128

bool split_between_events(const struct block *whole, struct block halves[2])
{
    struct event_reader reader = block_events(whole);
    struct event event;
    if (!event_next(&reader, &event))
        return false;
    /* `rest` is the last place found that has an event on both sides. */
    struct event_reader rest = {0};
    for (struct event_reader place = reader; event_next(&reader, &event); place = reader) {
        rest = place;
        if (rest.text.len <= whole->text.len / 2)
            break;
    }
    if (!rest.text.len)
        return false;
    halves[0] = halves[1] = *whole;
    halves[0].end = halves[1].start = rest.covered;
    halves[0].text.len -= rest.text.len;
    halves[0].table.len -= rest.table.rest.len;
    halves[1].text = rest.text;
    halves[1].table = rest.table.rest;
    return true;
}

static struct block block_of(const struct block *whole, const struct event *event, struct buf *storage)
{
    AUTO_BUF table = {0};
    block_add_event(storage, &table, event);
    size_t text_len = storage->len;
    buf_add(storage, buf_span(&table));
    struct block block = *whole;
    block.start = event->covers_from;
    block.end = event->end;
    block.text = (struct span){storage->data, text_len};
    block.table = span_after(buf_span(storage), text_len);
    return block;
}

bool split_event(const struct block *whole, struct block halves[2], struct buf storage[2])
{
    struct event_reader reader = block_events(whole);
    struct event event;
    if (!event_next(&reader, &event) || event.text.len < SPLIT_TEXT_MIN)
        return false;
    /* Each piece needs an offset of its own, or two equal pieces would share an id. */
    uint64_t from = MAX(event.offset, event.covers_from);
    uint64_t size = event.end - from;
    if (size < 2)
        return false;
    size_t cut = utf8_boundary(event.text.data, event.text.len / 2);
    event.flags |= EVENT_SPLIT;
    struct event pieces[2] = {event, event};
    pieces[0].text.len = cut;
    pieces[1].text = span_after(event.text, cut);
    pieces[0].end = pieces[1].offset = pieces[1].covers_from =
        from + (event.text.len <= size ? cut : size / 2);
    for (int i = 0; i < 2; i++)
        halves[i] = block_of(whole, &pieces[i], &storage[i]);
    return true;
}

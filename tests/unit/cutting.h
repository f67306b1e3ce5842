/* Drives a cutter as the agent does, and checks every promise of cut.h on the way. */
#pragma once

#include "agent/cut/config.h"
#include "agent/cut/cutter.h"

#include <assert.h>
#include <stdio.h>

struct test_source {
    struct cut_config cut;
};

static inline bool check_test_source(void *section, struct conf_check *check)
{
    return cut_config_check(&((struct test_source *)section)->cut, check);
}

static const struct conf_table test_source_table =
    CONF_TABLE(struct test_source, check_test_source, CUT_KEYS(struct test_source, cut));

static inline struct test_source *load_source(const char *yaml)
{
    AUTO_BUF error = {0};
    struct test_source *source = conf_load_text(&test_source_table, "source", span_of(yaml), &error);
    if (!source)
        fprintf(stderr, "%s\n", buf_text(&error));
    assert(source);
    return source;
}

/* Small limits let short inputs reach every one of them. */
static inline void shrink_limits(struct cutter *cutter, size_t event_max)
{
    cutter->event_max = event_max;
    cutter->record_max = cutter->container ? 100 + event_max : event_max;
    cutter->reach = 3 * cutter->record_max;
}

struct flush_at {
    size_t offset;
    enum cut_flush flush;
};

struct cutting {
    VEC(struct event) events; /* their texts are owned */
    struct cut_position at;
    size_t tables;
    size_t largest_block;
    bool flush_mattered;
};

static inline void cutting_free(struct cutting *cutting)
{
    VEC_FOREACH (event, &cutting->events)
        free((char *)event->text.data);
    VEC_FREE(&cutting->events);
}

#define AUTO_CUTTING CLEANUP(cutting_free) struct cutting

static inline void keep_events(struct cutting *cutting, const struct cut_result *result)
{
    struct block block = {.start = cutting->at.covered,
                          .end = result->next.covered,
                          .text = result->text,
                          .table = result->table};
    assert(block_is_sound(&block));
    struct event_reader reader = block_events(&block);
    size_t count = 0;
    for (struct event event; event_next(&reader, &event); count++) {
        assert(event.text.len && event.end > event.covers_from && event.offset < event.end + 1);
        event.text.data = memcpy(xmalloc(event.text.len), event.text.data, event.text.len);
        VEC_PUSH(&cutting->events, event);
    }
    assert(count == result->events && reader.covered == block.end);
    cutting->tables += result->table.len > 0;
    cutting->largest_block = MAX(cutting->largest_block, result->text.len + result->table.len);
    cutting->flush_mattered |= result->flush_mattered;
    cutting->at = result->next;
}

/* Cuts what is there once the stream has `size` bytes. Each window is a copy, for the sanitizer's sake. */
static inline void cut_up_to(struct cutter *cutter, struct span stream, size_t size, enum cut_flush flush,
                             struct cutting *cutting)
{
    for (bool again = true; again && cutting->at.resume <= size;) {
        struct cut_position at = cutting->at;
        size_t len = MIN(size - at.resume, cut_window_max(cutter));
        bool capped = at.resume + len < size;
        AUTO_FREE char *window = memcpy(xmalloc(len + !len), stream.data + at.resume, len);
        struct cut_result result;
        cut_window(cutter, (struct span){window, len}, at, capped ? CUT_WAIT : flush, &result);
        keep_events(cutting, &result);
        again = result.more || capped;
        assert(result.next.resume >= at.resume && result.next.resume <= at.resume + len);
        assert(!capped || result.next.resume > at.resume || result.next.covered > at.covered ||
               result.next.carry != at.carry);
    }
    assert(flush != CUT_FLUSH_ALL || cutting->at.resume >= size);
}

/* With a seed the stream grows in random steps and blocks are of random sizes. The last flush ends it. */
static inline struct cutting cut_stream(struct cutter *cutter, struct span stream,
                                        const struct flush_at *flushes, size_t flush_count, unsigned *seed)
{
    struct cutting cutting = {.at = cut_begin(cutter, stream)};
    size_t size = 0, step_max = seed ? (size_t)1 << (1 + rand_r(seed) % 9) : 0;
    cutter->block_target = seed ? (size_t)1 << rand_r(seed) % 11 : BLOCK_TEXT_TARGET;
    for (const struct flush_at *next = flushes; next < flushes + flush_count; next++) {
        while (seed && (size += 1 + (size_t)rand_r(seed) % step_max) <= next->offset)
            cut_up_to(cutter, stream, size, CUT_WAIT, &cutting);
        size = next->offset;
        cut_up_to(cutter, stream, size, next->flush, &cutting);
    }
    return cutting;
}

static inline bool same_events(const struct cutting *a, const struct cutting *b)
{
    for (size_t i = 0; i < MIN(a->events.count, b->events.count); i++) {
        const struct event *x = &a->events.items[i], *y = &b->events.items[i];
        if (!span_equal(x->text, y->text) || x->offset != y->offset || x->end != y->end ||
            x->covers_from != y->covers_from || x->flags != y->flags || x->time_ns != y->time_ns)
            return false;
    }
    return a->events.count == b->events.count;
}

static const char *const every_feature[] = {
    "",
    "exclude_lines: [^skip]",
    "include_lines: [a]",
    "redact: ['secret=\\K[0-9]+;', '#[0-9]{8}']",
    "multiline: java",
    "multiline: python",
    "multiline: go",
    "{multiline: {start: '^[a-z]'}, exclude_lines: [^skip], redact: ['secret=\\K[0-9]+;', '#[0-9]{8}']}",
    "encoding: GBK",
    "{encoding: UTF-16BE, multiline: indented}",
    "container: true",
    "{container: true, multiline: java}",
    "{container: true, multiline: indented, exclude_lines: [a]}",
    "{container: true, multiline: {continuation: '^\\s'}, redact: ['secret=\\K[0-9]+;', '#[0-9]{8}']}",
};

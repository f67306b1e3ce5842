#include "agent/cut/redact.h"

#include "common/block.h"

#define MARK SPAN("[REDACTED]")
/* Where full marks would make the text too long for one Kafka record. */
#define SHORT_MARK SPAN("*")
#define REDACTED_TEXT_MAX (800 * KIB)

static int by_start(const void *left, const void *right)
{
    const struct secret *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->end > b->end) - (a->end < b->end);
}

/* Every pattern sees the original text, so their order does not matter. Returns false if one gave up. */
static bool find_secrets(const struct patterns *patterns, struct matcher *matcher, struct span text,
                         struct secrets *found)
{
    found->count = 0;
    VEC_FOREACH (pattern, patterns) {
        enum match match = pattern_match(*pattern, matcher, text);
        for (; match == MATCH_FOUND; match = matcher_next(matcher)) {
            struct span secret = matcher_group(matcher, 0);
            size_t start = (size_t)(secret.data - text.data);
            if (secret.len)
                VEC_PUSH(found, (struct secret){start, start + secret.len});
        }
        if (match == MATCH_GAVE_UP)
            return false;
    }
    if (found->count > 1 && patterns->count > 1)
        qsort(found->items, found->count, sizeof *found->items, by_start);
    return true;
}

/* The next piece will be searched without this one. The mask reaches over all that it would miss. */
static unsigned mask_for_next(struct redactor *redactor, struct matcher *matcher, struct span next)
{
    size_t next_start = redactor->joined.len - next.len, mask = 0;
    struct secrets *later = &redactor->found_later;
    if (!find_secrets(&redactor->patterns, matcher, next, later))
        return MASK_ALL;
    VEC_FOREACH (secret, &redactor->found) {
        if (secret->end <= next_start)
            continue;
        struct secret there = {secret->start - next_start, secret->end - next_start};
        if (secret->start < next_start || !later->count ||
            !bsearch(&there, later->items, later->count, sizeof there, by_start))
            mask = MAX(mask, there.end);
    }
    return (unsigned)MIN(mask, MASK_ALL);
}

/* Where the first match begins that more text could complete or lengthen; text.len if there is none. */
static size_t first_open_match(const struct patterns *patterns, struct matcher *matcher, struct span text)
{
    size_t first = text.len;
    VEC_FOREACH (pattern, patterns) {
        size_t start = pattern_open_match(*pattern, matcher, text);
        first = MIN(first, start);
    }
    return first;
}

/* Finds the secrets of a piece that does not end its event. Returns false if a pattern gave up. */
static bool find_across(struct redactor *redactor, struct matcher *matcher, struct span text,
                        const struct onward *onward, unsigned *mask)
{
    struct buf *joined = &redactor->joined;
    joined->len = 0;
    buf_add(joined, text);
    buf_add(joined, onward->after_line_end ? SPAN("\n") : SPAN(""));
    buf_add(joined, onward->text);
    if (!find_secrets(&redactor->patterns, matcher, buf_span(joined), &redactor->found))
        return false;
    *mask = mask_for_next(redactor, matcher, onward->text);
    if (!onward->open)
        return true;
    size_t open_at = first_open_match(&redactor->patterns, matcher, buf_span(joined));
    if (open_at < text.len || (redactor->looks_behind && !onward->text.len && !onward->after_line_end))
        *mask = MASK_ALL;
    /* A whole piece further on it still may match, so this is no chance likeness at a line's end. */
    if (open_at < text.len && onward->text.len) {
        VEC_PUSH(&redactor->found, (struct secret){open_at, text.len});
        qsort(redactor->found.items, redactor->found.count, sizeof(struct secret), by_start);
    }
    return true;
}

/* Secrets that overlap get one mark. */
static void replace(struct redactor *redactor, struct buf *text, size_t masked, struct span mark)
{
    struct buf *out = &redactor->out;
    struct span whole = buf_span(text);
    size_t done = MIN(masked, text->len);
    out->len = 0;
    buf_add(out, masked ? mark : SPAN(""));
    VEC_FOREACH (secret, &redactor->found) {
        if (secret->start >= text->len)
            break;
        if (secret->start >= done) {
            buf_add(out, (struct span){whole.data + done, secret->start - done});
            buf_add(out, mark);
        }
        done = MAX(done, MIN(secret->end, text->len));
    }
    buf_add(out, span_after(whole, done));
    struct buf original = *text;
    *text = *out;
    *out = original;
}

static uint32_t withhold(struct buf *text, unsigned *mask)
{
    text->len = 0;
    buf_add(text, SPAN("[WITHHELD]"));
    *mask = MASK_ALL;
    return EVENT_WITHHELD;
}

uint32_t redact(struct redactor *redactor, struct matcher *matcher, struct buf *text,
                const struct onward *onward, unsigned *mask)
{
    size_t masked = *mask;
    struct secrets *found = &redactor->found;
    if (masked == MASK_ALL)
        return withhold(text, mask);
    if (!(onward ? find_across(redactor, matcher, buf_span(text), onward, mask)
                 : find_secrets(&redactor->patterns, matcher, buf_span(text), found)))
        return withhold(text, mask) | EVENT_PATTERN_LIMIT;
    if (!masked && !(found->count && found->items[0].start < text->len))
        return 0;
    replace(redactor, text, masked,
            text->len + found->count * MARK.len > REDACTED_TEXT_MAX ? SHORT_MARK : MARK);
    return EVENT_REDACTED;
}

void redactor_free(struct redactor *redactor)
{
    VEC_FREE(&redactor->found);
    VEC_FREE(&redactor->found_later);
    buf_free(&redactor->joined);
    buf_free(&redactor->out);
}

size_t redacted_len_max(size_t len)
{
    return MIN(len * MARK.len, REDACTED_TEXT_MAX + MARK.len);
}

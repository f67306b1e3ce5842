/* The shortcut for plain lines: find the last line end, count, and hand back a slice of the window. */
#include "agent/cut/cutter.h"

typedef unsigned char bytes16 __attribute__((vector_size(16), aligned(1), may_alias));

/* Whether a line that starts with this may be blank. It takes in more bytes than NUL, CR and LF. */
#define MAY_BE_BLANK(first) (((first) <= '\r') & ((first) != '\t'))

/* Counts the lines of text that ends with a newline. Returns 0 if any of them may be blank. */
static size_t count_full_lines(struct span text)
{
    const unsigned char *at = (const unsigned char *)text.data, *last = at + text.len - 1;
    size_t count = 1;
    unsigned doubt = MAY_BE_BLANK(*at);
    while (last - at >= 16) {
        bytes16 counts = {0}, doubts = {0};
        for (size_t rounds = MIN((size_t)(last - at) / 16, 255); rounds--; at += 16) {
            bytes16 newlines = (bytes16)(*(const bytes16 *)at == '\n'), next = *(const bytes16 *)(at + 1);
            counts -= newlines;
            doubts |= newlines & (bytes16)MAY_BE_BLANK(next);
        }
        for (int i = 0; i < 16; i++) {
            count += counts[i];
            doubt |= doubts[i];
        }
    }
    for (; at < last; at++) {
        count += *at == '\n';
        doubt |= *at == '\n' && MAY_BE_BLANK(at[1]);
    }
    return doubt ? 0 : count;
}

/* Counts events line by line, and shortens `text` to the last one before any line over the limit. */
static size_t count_events(struct span *text, size_t line_max)
{
    struct event_reader reader = {.text = *text, .end = text->len};
    size_t count = 0;
    text->len = 0;
    for (struct event event; event_next(&reader, &event) && event.end - event.covers_from <= line_max;
         count++)
        text->len = event.end;
    return count;
}

bool cut_plain(const struct cutter *cutter, struct cut_position at, struct cut_result *result)
{
    struct span window = cutter->window.bytes;
    const char *last = window.len ? memrchr(window.data, '\n', MIN(window.len, cutter->block_target)) : NULL;
    if (!last)
        return false;
    struct span text = span_between(window.data, last + 1);
    bool is_all = text.len == window.len ||
                  (window.len <= MIN(cutter->block_target, cutter->record_max) && !cutter->window.final);
    /* What follows would fit in this block too, and needs the long way. */
    if (!is_all && window.len <= cutter->block_target)
        return false;
    size_t lines_len = text.len;
    size_t events = text.len <= cutter->record_max ? count_full_lines(text) : 0;
    if (!events)
        events = count_events(&text, cutter->record_max);
    if (!events || (text.len < lines_len && window.len <= cutter->block_target))
        return false;
    at.resume = at.covered = at.resume + text.len;
    *result = (struct cut_result){.text = text, .events = events, .next = at, .more = !is_all};
    return true;
}

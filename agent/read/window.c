#include "agent/read/window.h"

size_t find_hole(struct span bytes)
{
    /* Every hole takes in one of these probes. */
    for (size_t probe = HOLE_MIN - 1; probe < bytes.len; probe += HOLE_MIN) {
        size_t first = probe;
        size_t end = probe;
        while (end < bytes.len && end - probe < HOLE_MIN && !bytes.data[end])
            end++;
        while (end > probe && first && !bytes.data[first - 1])
            first--;
        if (end - first >= HOLE_MIN)
            return first;
    }
    return bytes.len;
}

void window_clip(struct window *window, uint64_t end)
{
    window->bytes.len -= window->end - end;
    window->end = end;
    window->at_end = window->zeros_follow = false;
    window->hole_end = 0;
}

static int read_bytes(struct content *content, uint64_t offset, size_t len, struct buf *scratch,
                      struct window *window)
{
    size_t lead = MIN(offset, ANCHOR_LEN);
    char *memory = buf_reserve(scratch, lead + len);
    ssize_t got = content_read(content, offset - lead, memory, lead + len);
    if (got < 0)
        return (int)got;
    size_t fresh = (size_t)got > lead ? (size_t)got - lead : 0;
    *window = (struct window){.known = {offset - lead, {memory, (size_t)got}},
                              .bytes = {memory + lead, fresh},
                              .end = offset + fresh,
                              .at_end = fresh < len};
    return 0;
}

/* Cuts the window before a hole or final NULs. Returns whether it met a hole. */
static bool clip_zeros(struct window *window, unsigned unit)
{
    size_t len = find_hole(window->bytes);
    bool at_hole = len < window->bytes.len;
    while (len && !window->bytes.data[len - 1])
        len--;
    len = roundup(len, unit);
    if (len < window->bytes.len) {
        bool at_end = window->at_end;
        window_clip(window, window->end - (window->bytes.len - len));
        window->at_end = window->zeros_follow = at_end || at_hole;
    }
    return at_hole;
}

static int look_past_hole(struct content *content, unsigned unit, struct window *window)
{
    uint64_t data = window->end;
    int found = content_skip_zeros(content, &data);
    if (found <= 0)
        return found;
    /* If the writer was filling the NULs just now, the first of them is data by this time. */
    char first[4] = {0};
    ssize_t got = content->compressed ? 0 : content_read(content, window->end, first, sizeof first);
    if (got >= 0 && !first[0] && !first[1] && !first[2] && !first[3]) {
        window->hole_end = data - data % unit;
        window->at_end = window->zeros_follow = false;
    }
    return (int)MIN(got, 0);
}

int window_read(struct content *content, struct window_request request, struct buf *scratch,
                struct window *window)
{
    int result = read_bytes(content, request.offset, request.len, scratch, window);
    if (result < 0)
        return result;
    if (request.may_be_filling && memchr(window->bytes.data, '\0', window->bytes.len)) {
        /* NULs before the last data seen may have been filled since; nothing after it is vouched for. */
        size_t len = window->bytes.len;
        while (len && !window->bytes.data[len - 1])
            len--;
        size_t lead = (size_t)(window->bytes.data - scratch->data);
        ssize_t got = content_read(content, request.offset, scratch->data + lead, len);
        if (got < 0)
            return (int)got;
    }
    bool at_hole = clip_zeros(window, request.unit);
    return at_hole && request.seek_past_zeros ? look_past_hole(content, request.unit, window) : 0;
}

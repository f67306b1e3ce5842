#include "agent/read/anchors.h"

#include "common/hash.h"

#include <errno.h>

struct anchor anchor_before(struct known_bytes known, uint64_t end)
{
    size_t available = end - known.offset;
    size_t len = MIN(available, ANCHOR_LEN);
    return (struct anchor){end, hash_bytes((struct span){known.bytes.data + available - len, len}, 0),
                           (uint16_t)len};
}

int anchor_read(struct content *content, uint64_t end, struct anchor *anchor)
{
    char bytes[ANCHOR_LEN];
    size_t len = MIN(end, sizeof bytes);
    ssize_t got = content_read(content, end - len, bytes, len);
    if (got != (ssize_t)len)
        return got < 0 ? (int)got : -EAGAIN;
    *anchor = anchor_before((struct known_bytes){end - len, {bytes, len}}, end);
    return 0;
}

/* The anchor whose neighbours are closest together for its age. */
static unsigned least_useful(const struct anchors *anchors, uint64_t newest_end)
{
    unsigned least = 0;
    double least_worth = 0;
    for (unsigned i = 0; i < anchors->count; i++) {
        uint64_t before = i ? anchors->places[i - 1].end : 0;
        uint64_t after = i + 1 < anchors->count ? anchors->places[i + 1].end : newest_end;
        double worth = (double)(after - before) / (double)(newest_end - anchors->places[i].end);
        if (!i || worth < least_worth) {
            least = i;
            least_worth = worth;
        }
    }
    return least;
}

void anchors_add(struct anchors *anchors, struct anchor anchor)
{
    bool is_newest = !anchors->count || anchor.end > anchors->places[anchors->count - 1].end;
    for (unsigned i = 0; i < anchors->count; i++)
        if (anchors->places[i].end == anchor.end)
            return;
    if (!anchor.len)
        return;
    if (anchors->count == ANCHORS_MAX) {
        struct anchors older = *anchors;
        older.count -= !is_newest;
        unsigned dropped = least_useful(&older, is_newest ? anchor.end : anchors_end(anchors));
        anchors->count--;
        memmove(anchors->places + dropped, anchors->places + dropped + 1,
                (anchors->count - dropped) * sizeof anchor);
    }
    unsigned place = anchors->count++;
    for (; place && anchors->places[place - 1].end > anchor.end; place--)
        anchors->places[place] = anchors->places[place - 1];
    anchors->places[place] = anchor;
}

void anchors_drop_past(struct anchors *anchors, uint64_t length)
{
    while (anchors->count && anchors->places[anchors->count - 1].end > length)
        anchors->count--;
}

uint64_t anchors_end(const struct anchors *anchors)
{
    return MAX(anchors->head.anchor.end, anchors->count ? anchors->places[anchors->count - 1].end : 0);
}

int anchor_holds(struct anchor anchor, struct content *content, struct known_bytes known)
{
    char bytes[ANCHOR_LEN];
    uint64_t start = anchor.end - anchor.len;
    if (known.bytes.len && start >= known.offset && anchor.end <= known.offset + known.bytes.len)
        return hash_bytes((struct span){known.bytes.data + (start - known.offset), anchor.len}, 0) ==
               anchor.hash;
    ssize_t got = content_read(content, start, bytes, anchor.len);
    if (got < 0)
        return (int)got;
    return (size_t)got == anchor.len && hash_bytes((struct span){bytes, anchor.len}, 0) == anchor.hash;
}

int anchors_hold_now(const struct anchors *anchors, struct content *content, struct known_bytes known)
{
    int holds = 1;
    /* The newest may lie past the read position, so the one before that position is checked as well. */
    for (unsigned i = anchors->count; holds > 0 && i-- > 0;)
        if (i + 1 == anchors->count || anchors->places[i].end >= known.offset + MIN(known.offset, ANCHOR_LEN))
            holds = anchor_holds(anchors->places[i], content, known);
    return holds > 0 ? anchor_holds(anchors->head.anchor, content, known) : holds;
}

int anchors_hold_within(const struct anchors *anchors, struct content *content, uint64_t length)
{
    int holds = anchor_holds(anchors->head.anchor, content, (struct known_bytes){0});
    for (unsigned i = 0; holds > 0 && i < anchors->count && anchors->places[i].end <= length; i++)
        holds = anchor_holds(anchors->places[i], content, (struct known_bytes){0});
    return holds;
}

static struct head head_of(struct known_bytes start)
{
    const char *newline = memchr(start.bytes.data, '\n', start.bytes.len);
    struct span line = newline ? span_between(start.bytes.data, newline) : start.bytes;
    /* NULs at the end may be room that the writer has yet to fill. */
    while (line.data[line.len - 1] == '\0' || line.data[line.len - 1] == '\r')
        line.len--;
    return (struct head){anchor_before(start, start.offset + line.len),
                         newline || (start.bytes.len == ANCHOR_LEN && line.len > ANCHOR_LEN - 4)};
}

int head_read(struct content *content, struct head *head)
{
    char bytes[ANCHOR_LEN];
    for (uint64_t offset = 0;;) {
        ssize_t got = content_read(content, offset, bytes, sizeof bytes);
        if (got <= 0)
            return (int)got;
        ssize_t blank = 0;
        while (blank < got && (bytes[blank] == '\n' || bytes[blank] == '\r' || !bytes[blank]))
            blank++;
        if (!blank) {
            *head = head_of((struct known_bytes){offset, {bytes, (size_t)got}});
            return 1;
        }
        offset += (uint64_t)blank;
        int found = blank == got ? content_skip_zeros(content, &offset) : 1;
        if (found <= 0)
            return found;
    }
}

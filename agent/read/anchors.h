/* Anchors: hashes of a few places in a stream, which tell whether a file still holds that stream. */
#pragma once

#include "agent/content.h"

#define ANCHOR_LEN 1024
#define ANCHORS_MAX 5

/* Packed, for every stream has six. */
struct PACKED anchor {
    uint64_t end;
    uint64_t hash;
    uint16_t len;
};

/* The first line that is not blank, without its line end; at most ANCHOR_LEN bytes. */
struct head {
    struct anchor anchor;
    bool complete;
};

struct anchors {
    struct head head;
    struct anchor places[ANCHORS_MAX]; /* oldest first; the last is just before the read position */
    uint8_t count;
};

/* Bytes of a file that are at hand, and need not be read again. */
struct known_bytes {
    uint64_t offset;
    struct span bytes;
};

/* The anchor over the last bytes of `known` before `end`. */
struct anchor anchor_before(struct known_bytes known, uint64_t end);
/* The same, read from the content. Returns 0 or a negative errno; -EAGAIN if the content is shorter. */
MUST_CHECK int anchor_read(struct content *content, uint64_t end, struct anchor *anchor);

/* Keeps the new anchor, and thins the old ones so that they lie further apart the older they are. */
void anchors_add(struct anchors *anchors, struct anchor anchor);
void anchors_drop_past(struct anchors *anchors, uint64_t length);
/* One past the last byte that any anchor covers. */
uint64_t anchors_end(const struct anchors *anchors);

/* Each returns 1 if the content agrees, 0 if it does not, or a negative errno. */
MUST_CHECK int anchor_holds(struct anchor anchor, struct content *content, struct known_bytes known);
/* The head, the newest anchor, and all from the read position on. Call after a read: they vouch for the bytes
 * that it returned. */
MUST_CHECK int anchors_hold_now(const struct anchors *anchors, struct content *content,
                                struct known_bytes known);
/* Every anchor that ends at or before `length`. */
MUST_CHECK int anchors_hold_within(const struct anchors *anchors, struct content *content, uint64_t length);

/* Finds the head. Returns 1, 0 if the content has only NULs and line ends, or a negative errno. */
MUST_CHECK int head_read(struct content *content, struct head *head);

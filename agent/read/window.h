/* Reading the bytes that the cutter sees next, short of holes and of NULs that a writer has yet to fill. */
#pragma once

#include "agent/read/anchors.h"

/* A run of this many NULs is a hole. Shorter ones belong to their line. */
#define HOLE_MIN 512

struct window_request {
    uint64_t offset;
    size_t len;
    unsigned unit;       /* of the encoding: holes start and end on whole units */
    bool may_be_filling; /* the writer fills NULs in place, so a read can overtake it */
    bool seek_past_zeros;
};

struct window {
    struct known_bytes known; /* what was read, from up to ANCHOR_LEN bytes before `bytes` */
    struct span bytes;
    uint64_t end;      /* the offset after `bytes` */
    bool at_end;       /* nothing follows, for now */
    bool zeros_follow; /* nothing but NULs, that is; their filling may raise no event */
    uint64_t hole_end; /* not 0: a hole follows, with more data from here on */
};

/* The window lies in `scratch`. Returns 0 or a negative errno. */
MUST_CHECK int window_read(struct content *content, struct window_request request, struct buf *scratch,
                           struct window *window);

/* Ends the window early, at an offset inside it. */
void window_clip(struct window *window, uint64_t end);

/* Where the first hole starts, or the length if there is none. */
size_t find_hole(struct span bytes);

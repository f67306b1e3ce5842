/* Replaces secrets, also where one lies across two pieces of an event. */
#pragma once

#include "common/pattern.h"

#define MASK_BITS 11
/* As a mask: all that is left of the event stays on the host. */
#define MASK_ALL ((1U << MASK_BITS) - 1)

struct patterns {
    struct pattern **items;
    size_t count;
};

struct secret {
    size_t start;
    size_t end;
};

struct secrets {
    struct secret *items;
    size_t count;
    size_t room;
};

struct redactor {
    struct patterns patterns;
    bool looks_behind; /* then no part of a line shows that the rest is harmless */
    struct secrets found;
    struct secrets found_later;
    struct buf joined;
    struct buf out;
};

/* What is known of the event past the piece in hand. */
struct onward {
    bool after_line_end;
    struct span text; /* the next piece, where it has been written yet */
    bool open;        /* still more may follow */
};

/* `mask` comes in as the bytes at the start of `text` that belong to a secret, and goes out as the same for
 * the next piece. `onward` is NULL at an event's end. Returns event flags. */
uint32_t redact(struct redactor *redactor, struct matcher *matcher, struct buf *text,
                const struct onward *onward, unsigned *mask);
/* The most that redact() makes of `len` bytes. */
size_t redacted_len_max(size_t len);
void redactor_free(struct redactor *redactor);

/* Cutting a stream's bytes into events. No I/O, and no memory of any stream: the caller reads a window
 * from `resume` and keeps the position, so a restart takes the same path as any other read.
 *
 * Events depend on the bytes and the flushes alone, never on where windows happen to end. */
#pragma once

#include "common/block.h"
#include "conf/conf.h"

/* A block is closed once it holds this much text. */
#define BLOCK_TEXT_TARGET (256 * KIB)

/* Stored in the agent's state. */
struct cut_position {
    uint64_t resume;  /* where the next window starts: the first byte of anything still open */
    uint64_t covered; /* the end of the last event cut; events that end at or before it are not cut again */
    uint64_t carry;   /* the cutter's own: the encoding that a BOM chose, being in the middle of an event */
};

static inline uint64_t cut_consumed(struct cut_position position)
{
    return MAX(position.resume, position.covered);
}

/* Stored in the agent's state. */
enum cut_flush {
    CUT_WAIT,         /* more may follow the window */
    CUT_FLUSH_GROUPS, /* close multiline events; unfinished lines and container fragments still wait */
    CUT_FLUSH_ALL,    /* close everything at the window's end, though the stream may go on later */
};

struct cut_result {
    /* The block runs from the old `covered` to the new. Without a table, `text` lies in the window;
     * otherwise both lie in the cutter, until its next call. */
    struct span text;
    struct span table;
    size_t events; /* 0: no block, though the position may have moved over filtered lines */
    struct cut_position next;
    bool more;           /* the block filled up before the window was used up: call again, flush and all */
    bool group_waits;    /* CUT_FLUSH_GROUPS would close something */
    bool flush_mattered; /* an event here carries on from one that an earlier flush closed */
    bool invalid_utf8;   /* a sample of the text was not UTF-8, and the source names no encoding */
};

/* One for each source, owned by the config. Main thread only. */
struct cutter;

/* The position at which a stream starts, given its first bytes (four are enough): past a BOM, if any. */
struct cut_position cut_begin(struct cutter *cutter, struct span head);

/* Makes a stream's first position go on with any container line that `tail`, the last bytes of the file
 * before it, leaves in fragments. The rest of such a line is then flagged, filtered and redacted as one. */
struct cut_position cut_carry_on(struct cutter *cutter, struct cut_position first, struct span tail);

/* The width in bytes of the stream's code units: 1, 2 or 4. The caller may move `resume` forward to any
 * multiple of it while nothing is open, to pass a hole or to start at the end. */
unsigned cut_unit(const struct cutter *cutter, struct cut_position at);

/* A window this long always moves `resume` or `covered`. */
size_t cut_window_max(const struct cutter *cutter);

void cut_window(struct cutter *cutter, struct span window, struct cut_position at, enum cut_flush flush,
                struct cut_result *result);

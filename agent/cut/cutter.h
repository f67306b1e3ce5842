/* What the files of this folder share. Bytes become records (lines.c), records become lines and lines
 * become pieces (channel.c), and pieces are filtered, redacted and put into a block (cut.c). */
#pragma once

#include "agent/cut/cut.h"
#include "agent/cut/lines.h"
#include "agent/cut/multiline.h"
#include "agent/cut/redact.h"

/* A container's stdout and stderr are cut apart from each other. Any other file has one channel. */
#define CHANNELS_MAX 2

/* Where a piece stops. These four enums are stored in cut_position.carry. */
enum place { BETWEEN_LINES, BETWEEN_FRAGMENTS, WITHIN_RECORD };
/* Why it stops there. */
enum link { LINK_NONE, LINK_SPLIT, LINK_CLOSED_EARLY };
enum verdict { UNDECIDED, KEPT, EXCLUDED };
enum encoding_choice { AS_CONFIGURED, BOM_UTF8, BOM_UTF16LE, BOM_UTF16BE, BOM_UTF32LE, BOM_UTF32BE, CHOICES };

/* What a piece tells the next one of its channel. Zeroed is the start of an event. */
struct sequel {
    enum place place;
    enum link link;
    enum verdict verdict;
    bool foreign;  /* the unfinished record is in no container runtime's format */
    unsigned rule; /* the multiline preset's state */
    unsigned mask; /* how many bytes at the next piece's start belong to a secret */
};

/* A line, an event, or as much of one as fits. Positions count from the window's start. */
struct piece {
    struct buf text;
    size_t start;
    size_t offset;  /* past leading NULs */
    size_t end;     /* while it is open: the least that it can become */
    size_t own_end; /* of its last record; `end` is later where it was closed from outside */
    size_t next;    /* where its channel goes on */
    int64_t time_ns;
    uint32_t flags;
    bool verbatim;  /* a whole line as the file has it */
    bool continues; /* a line: by the user's multiline patterns; an event: from the piece before */
    struct sequel after;
};

enum reading { READ_NOTHING, READ_OPEN, READ_DONE, READ_BEYOND };

struct channel {
    unsigned index;
    size_t at;
    struct sequel state;
    enum reading reading; /* of `piece` */
    struct piece piece;
    struct piece following; /* with redaction, the piece after a split one */
    struct piece line;
    bool line_cached;
    bool group_waits;
};

struct cutter {
    size_t event_max;
    size_t record_max;
    size_t reach; /* how far past its start an open line or group looks for more */
    size_t block_target;
    bool container;
    bool encoding_named;
    struct multiline multiline;
    struct patterns include;
    struct patterns exclude;
    struct redactor redactor;
    struct matcher *matcher; /* NULL without patterns */
    struct encoding encodings[CHOICES];

    /* Valid during a call. */
    struct line_window window;
    enum cut_flush flush;
    unsigned channel_count;
    struct channel channels[CHANNELS_MAX];
    struct buf decoded;
    struct buf text;
    struct buf table;
};

/* Reads the channel's next piece, from `at` and `state`, and sets `reading`. */
void channel_read(struct cutter *cutter, struct channel *channel);

/* The shortcut for a stream with no feature on. Returns false where the long way must be taken. */
bool cut_plain(const struct cutter *cutter, struct cut_position at, struct cut_result *result);

/* cut_position.carry, unpacked. */
struct carry {
    enum encoding_choice encoding;
    size_t at[CHANNELS_MAX]; /* from `resume`; one of them is 0 */
    struct sequel states[CHANNELS_MAX];
};

uint64_t carry_pack(const struct carry *carry);
struct carry carry_unpack(uint64_t packed);

/* Records: the lines of the file itself, found in any encoding and turned into UTF-8. */
#pragma once

#include "common/bytes.h"

#include <iconv.h>

struct encoding {
    unsigned unit;   /* 0 until opened */
    iconv_t to_utf8; /* NULL for UTF-8, whose bytes pass as they are */
    char newline[4];
    char carriage_return[4];
};

/* NULL is UTF-8. Returns false if iconv does not know the name. */
MUST_CHECK bool encoding_open(struct encoding *encoding, const char *name);
void encoding_close(struct encoding *encoding);

struct line_window {
    struct span bytes;
    uint64_t base; /* its offset in the stream */
    const struct encoding *encoding;
    size_t record_max; /* bounds a record's bytes and its text alike */
    bool final;        /* an unfinished record ends where the window does */
};

enum record_end { RECORD_WAITS, RECORD_ENDED, RECORD_TOO_LONG, RECORD_FLUSHED };

struct file_record {
    enum record_end how;
    struct span text; /* without its line end */
    size_t end;
    bool bad_encoding;
};

/* The record at `from`, still in the file's encoding. */
struct file_record record_find(const struct line_window *window, size_t from);
/* Moves the text into `scratch` as UTF-8. A record that no longer fits ends earlier. */
void record_transcode(const struct line_window *window, struct file_record *record, struct buf *scratch);
/* The position after the next line end, or the window's end. */
size_t record_skip(const struct line_window *window, size_t from);

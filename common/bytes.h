/* Bytes as pointer and length: a borrowed span, an owned growable buffer, and a checked cursor. */
#pragma once

#include "common/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define KIB ((int64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

struct span {
    const char *data;
    size_t len;
};

#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})
/* For "%.*s". */
#define SPAN_ARG(span) (int)(span).len, (span).data ? (span).data : ""

/* NULL gives the empty span. */
static inline struct span span_of(const char *text)
{
    return (struct span){text ? text : "", text ? strlen(text) : 0};
}

static inline struct span span_between(const char *from, const char *to)
{
    return (struct span){from, (size_t)(to - from)};
}

static inline struct span span_after(struct span span, size_t skipped)
{
    return (struct span){span.data + skipped, span.len - skipped};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool span_starts_with(struct span span, struct span prefix)
{
    return span.len >= prefix.len && span_equal((struct span){span.data, prefix.len}, prefix);
}

static inline bool span_ends_with(struct span span, struct span suffix)
{
    return span.len >= suffix.len && span_equal(span_after(span, span.len - suffix.len), suffix);
}

/* Takes what stands before the first `stop`, and drops that; without one, takes everything. */
static inline struct span take_until(struct span *rest, char stop)
{
    const char *found = memchr(rest->data, stop, rest->len);
    struct span taken = found ? span_between(rest->data, found) : *rest;
    *rest = span_after(*rest, taken.len + (found != NULL));
    return taken;
}

static inline struct span without_bom(struct span text)
{
    return span_starts_with(text, SPAN("\xef\xbb\xbf")) ? span_after(text, 3) : text;
}

#define DECIMAL_MAX 20

/* For a number below 100. */
static inline void put_two_digits(char *to, unsigned number)
{
#define TEN(tens) tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
    static const char pairs[] =
        TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");
#undef TEN
    memcpy(to, pairs + 2 * number, 2);
}

/* Returns the end of the digits. */
char *put_decimal(char *to, uint64_t number);

/* Decimal digits and nothing else. */
MUST_CHECK bool span_to_u64(struct span digits, uint64_t *value);

/* Zeroed is empty. */
struct buf {
    char *data;
    size_t len;
    size_t room;
};

#define AUTO_BUF CLEANUP(buf_free) struct buf

void buf_grow(struct buf *buf, size_t extra);
void buf_free(struct buf *buf);

/* Returns where at least `extra` more bytes may be written; the caller then adds to len. */
static inline char *buf_reserve(struct buf *buf, size_t extra)
{
    if (!buf->data || buf->room - buf->len < extra)
        buf_grow(buf, extra);
    return buf->data + buf->len;
}

static inline void buf_add(struct buf *buf, struct span bytes)
{
    if (bytes.len)
        memcpy(buf_reserve(buf, bytes.len), bytes.data, bytes.len);
    buf->len += bytes.len;
}

static inline void buf_add_char(struct buf *buf, char byte)
{
    *buf_reserve(buf, 1) = byte;
    buf->len++;
}

static inline struct span buf_span(const struct buf *buf)
{
    return (struct span){buf->data ? buf->data : "", buf->len};
}

/* The contents with a NUL after them, valid until the buffer changes. */
char *buf_text(struct buf *buf);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_add_decimal(struct buf *buf, uint64_t value);
void buf_add_varint(struct buf *buf, uint64_t value);
/* The length as a varint, then the bytes. */
void buf_add_sized(struct buf *buf, struct span bytes);
/* Appends a whole file. Returns 0 or a negative errno, -EFBIG past `limit` bytes. */
MUST_CHECK int buf_add_file(struct buf *buf, const char *path, size_t limit);

/* Reads past the end give zeros and set `failed`, so a reader checks once, when it is done. */
struct cursor {
    struct span rest;
    bool failed;
};

uint64_t cursor_varint(struct cursor *cursor);
uint64_t cursor_big_endian(struct cursor *cursor, size_t len);
struct span cursor_bytes(struct cursor *cursor, uint64_t len);
struct span cursor_sized(struct cursor *cursor);

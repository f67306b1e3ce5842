#include "common/bytes.h"

#include <errno.h>
#include <stdio.h>

bool span_to_u64(struct span digits, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < digits.len; i++) {
        unsigned digit = (unsigned char)digits.data[i] - (unsigned)'0';
        if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    if (digits.len)
        *value = sum;
    return digits.len > 0;
}

char *put_decimal(char *to, uint64_t number)
{
    char *end = to + 1;
    for (uint64_t power = 10; number >= power && end < to + DECIMAL_MAX; power *= 10)
        end++;
    char *at = end;
    for (; number >= 10; number /= 100)
        put_two_digits(at -= 2, (unsigned)(number % 100));
    if (at > to)
        *to = (char)('0' + number);
    return end;
}

void buf_grow(struct buf *buf, size_t extra)
{
    buf->room = MAX(MAX(buf->len + extra, buf->room + buf->room / 2), 64);
    buf->data = xrealloc(buf->data, buf->room);
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_text(struct buf *buf)
{
    *buf_reserve(buf, 1) = '\0';
    return buf->data;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    buf_add(buf, span_of(text));
}

void buf_add_decimal(struct buf *buf, uint64_t value)
{
    char *end = put_decimal(buf_reserve(buf, DECIMAL_MAX), value);
    buf->len = (size_t)(end - buf->data);
}

void buf_add_varint(struct buf *buf, uint64_t value)
{
    char *out = buf_reserve(buf, 10);
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    buf->len = (size_t)(out - buf->data);
}

void buf_add_sized(struct buf *buf, struct span bytes)
{
    buf_add_varint(buf, bytes.len);
    buf_add(buf, bytes);
}

int buf_add_file(struct buf *buf, const char *path, size_t limit)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return -errno;
    size_t start = buf->len;
    while (!feof(file) && !ferror(file) && buf->len - start <= limit)
        buf->len += fread(buf_reserve(buf, BUFSIZ), 1, BUFSIZ, file);
    int result = ferror(file) ? -errno : buf->len - start > limit ? -EFBIG : 0;
    fclose(file);
    if (result < 0)
        buf->len = start;
    return result;
}

uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->rest.len; shift += 7) {
        unsigned char byte = (unsigned char)cursor->rest.data[0];
        cursor->rest = span_after(cursor->rest, 1);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

struct span cursor_bytes(struct cursor *cursor, uint64_t len)
{
    if (len > cursor->rest.len) {
        cursor->failed = true;
        return SPAN("");
    }
    struct span bytes = {cursor->rest.data, len};
    cursor->rest = span_after(cursor->rest, len);
    return bytes;
}

uint64_t cursor_big_endian(struct cursor *cursor, size_t len)
{
    struct span bytes = cursor_bytes(cursor, len);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | (unsigned char)bytes.data[i];
    return value;
}

struct span cursor_sized(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_varint(cursor));
}

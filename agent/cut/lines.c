#include "agent/cut/lines.h"

#include "common/escape.h"

#include <errno.h>

#define ESCAPED_BYTE_LEN 4
/* For what a converter holds back, waiting for a combining character. */
#define HELD_BACK_MAX 32

/* The second of two equal characters comes without a byte order mark. */
static unsigned encode_character(iconv_t converter, char character, char encoded[4])
{
    char out[16];
    size_t room = 0;
    for (int round = 0; round < 2; round++) {
        char *from = &character, *to = out;
        size_t left = 1;
        room = sizeof out;
        iconv(converter, &from, &left, &to, &room);
    }
    size_t len = sizeof out - room;
    memcpy(encoded, out, MIN(len, 4));
    return (unsigned)len;
}

static bool is_utf8(const char *name)
{
    return !name || strcasecmp(name, "utf-8") == 0 || strcasecmp(name, "utf8") == 0;
}

bool encoding_open(struct encoding *encoding, const char *name)
{
    *encoding = (struct encoding){.unit = 1, .newline = "\n", .carriage_return = "\r"};
    if (is_utf8(name))
        return true;
    /* Suffixes such as //IGNORE would drop bytes silently. */
    iconv_t from_utf8 = *name && !strchr(name, '/') ? iconv_open(name, "UTF-8") : (iconv_t)-1;
    if (from_utf8 == (iconv_t)-1)
        return false;
    unsigned unit = encode_character(from_utf8, '\n', encoding->newline);
    bool regular = encode_character(from_utf8, '\r', encoding->carriage_return) == unit &&
                   (unit == 1 || unit == 2 || unit == 4);
    iconv_close(from_utf8);
    iconv_t to_utf8 = regular ? iconv_open("UTF-8", name) : (iconv_t)-1;
    if (to_utf8 == (iconv_t)-1)
        return false;
    encoding->unit = unit;
    encoding->to_utf8 = to_utf8;
    return true;
}

void encoding_close(struct encoding *encoding)
{
    if (encoding->to_utf8)
        iconv_close(encoding->to_utf8);
}

/* Code units are aligned in the stream. A flush can leave a position inside one. */
static size_t bytes_into_unit(const struct line_window *window, const char *at)
{
    return (window->base + (size_t)(at - window->bytes.data)) & (window->encoding->unit - 1);
}

static const char *find_newline(const struct line_window *window, struct span bytes)
{
    const struct encoding *encoding = window->encoding;
    if (encoding->unit == 1)
        return memchr(bytes.data, encoding->newline[0], bytes.len);
    size_t lead = encoding->newline[0] ? 0 : encoding->unit - 1;
    const char *stop = bytes.data + bytes.len;
    for (const char *at = bytes.data; (at = memchr(at, encoding->newline[lead], (size_t)(stop - at))); at++)
        if ((size_t)(at - bytes.data) >= lead && bytes_into_unit(window, at) == lead &&
            span_starts_with(span_between(at - lead, stop), (struct span){encoding->newline, encoding->unit}))
            return at - lead;
    return NULL;
}

static bool ends_with_carriage_return(const struct line_window *window, struct span text)
{
    const struct encoding *encoding = window->encoding;
    if (encoding->unit == 1)
        return text.len && text.data[text.len - 1] == encoding->carriage_return[0];
    return bytes_into_unit(window, text.data + text.len) == 0 &&
           span_ends_with(text, (struct span){encoding->carriage_return, encoding->unit});
}

struct file_record record_find(const struct line_window *window, size_t from)
{
    size_t unit = window->encoding->unit, decisive = window->record_max + 2 * unit;
    struct span text = {window->bytes.data + from, MIN(window->bytes.len - from, decisive)};
    const char *newline = text.len ? find_newline(window, text) : NULL;
    if (!newline && text.len < decisive && !(window->final && text.len))
        return (struct file_record){.how = RECORD_WAITS};
    if (newline)
        text.len = (size_t)(newline - text.data);
    size_t end = from + text.len + (newline ? unit : 0);
    if (ends_with_carriage_return(window, text))
        text.len -= unit;
    if (text.len <= window->record_max)
        return (struct file_record){.how = newline ? RECORD_ENDED : RECORD_FLUSHED, .text = text, .end = end};
    text.len = window->encoding->to_utf8 ? window->record_max : utf8_boundary(text.data, window->record_max);
    return (struct file_record){.how = RECORD_TOO_LONG, .text = text, .end = from + text.len};
}

size_t record_skip(const struct line_window *window, size_t from)
{
    const char *newline = find_newline(window, span_after(window->bytes, from));
    return newline ? (size_t)(newline - window->bytes.data) + window->encoding->unit : window->bytes.len;
}

struct conversion {
    char *from;
    size_t left;
    char *to;
    size_t room;
};

/* Shows the bytes up to the next code unit as \xNN. Returns false if there is no room. */
static bool escape_unit(const struct line_window *window, struct conversion *conversion)
{
    size_t len = MIN(conversion->left, window->encoding->unit - bytes_into_unit(window, conversion->from));
    if (conversion->room < len * ESCAPED_BYTE_LEN)
        return false;
    conversion->left -= len;
    conversion->room -= len * ESCAPED_BYTE_LEN;
    while (len--)
        conversion->to = put_hex_byte(mempcpy(conversion->to, "\\x", 2), (unsigned char)*conversion->from++);
    return true;
}

void record_transcode(const struct line_window *window, struct file_record *record, struct buf *scratch)
{
    iconv_t converter = window->encoding->to_utf8;
    scratch->len = 0;
    char *text = buf_reserve(scratch, window->record_max + HELD_BACK_MAX);
    struct conversion work = {(char *)record->text.data, record->text.len, text, window->record_max};
    while (work.left) {
        if (bytes_into_unit(window, work.from) == 0) {
            if (iconv(converter, &work.from, &work.left, &work.to, &work.room) != (size_t)-1)
                break;
            if (errno == E2BIG || (errno == EINVAL && record->how == RECORD_TOO_LONG))
                break;
        }
        if (!escape_unit(window, &work))
            break;
        record->bad_encoding = true;
    }
    if (work.left) {
        record->how = RECORD_TOO_LONG;
        record->end = (size_t)(work.from - window->bytes.data);
    }
    work.room += HELD_BACK_MAX;
    iconv(converter, NULL, NULL, &work.to, &work.room);
    record->text = span_between(text, work.to);
}

/* Taking pieces off the front of a line. */
#pragma once

#include "common/scan.h"

static inline bool take_char(struct span *rest, char wanted)
{
    bool found = rest->len && rest->data[0] == wanted;
    *rest = span_after(*rest, found);
    return found;
}

static inline struct span take_bytes(struct span *rest, size_t len)
{
    struct span taken = {rest->data, len};
    *rest = span_after(*rest, len);
    return taken;
}

/* Takes from 1 to `most` digits; -1 if there are none. */
static inline int take_number(struct span *rest, size_t most)
{
    int value = 0;
    size_t len = 0;
    for (; len < most && len < rest->len && is_digit(rest->data[len]); len++)
        value = value * 10 + rest->data[len] - '0';
    take_bytes(rest, len);
    return len ? value : -1;
}

/* Takes a string in double quotes, where a backslash shields the next byte. Gives its inside as it stands. */
static inline bool take_quoted(struct span *rest, struct span *inside)
{
    if (!rest->len || rest->data[0] != '"')
        return false;
    const char *end = rest->data + rest->len;
    for (const char *at = rest->data + 1; (at = scan_to_json_special(at, end)) < end;) {
        if (*at == '"') {
            *inside = span_between(rest->data + 1, at);
            *rest = span_between(at + 1, end);
            return true;
        }
        at += *at == '\\' && end - at > 1 ? 2 : 1;
    }
    return false;
}

/* `text` without the backslashes before any of `shielded`. Uses `scratch`, which must have the room. */
static inline struct span unshield(struct span text, const char *shielded, struct buf *scratch)
{
    if (!memchr(text.data, '\\', text.len))
        return text;
    size_t start = scratch->len;
    for (size_t i = 0; i < text.len; i++) {
        i += text.data[i] == '\\' && i + 1 < text.len && text.data[i + 1] &&
             strchr(shielded, text.data[i + 1]);
        scratch->data[scratch->len++] = text.data[i];
    }
    return span_after(buf_span(scratch), start);
}

static inline bool is_dash(struct span text)
{
    return text.len == 1 && text.data[0] == '-';
}

/* Plain, slow statements of what the fast code must do. They share no code with the product. */
#pragma once

#include "common/bytes.h"

#include <ctype.h>
#include <stdio.h>

/* Decodes the character, and then asks whether it had to be written so. */
static inline size_t oracle_char_len(struct span text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text.data[0];
    size_t len = 0;
    while (len < 8 && lead & 0x80 >> len)
        len++;
    if (len == 0)
        return 1;
    if (len == 1 || len > 4 || len > text.len)
        return 0;
    uint32_t code = lead & 0x7fU >> len;
    for (size_t i = 1; i < len; i++) {
        if ((unsigned char)text.data[i] >> 6 != 2)
            return 0;
        code = code << 6 | (text.data[i] & 0x3f);
    }
    return code >= smallest[len] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? len : 0;
}

static inline bool oracle_is_utf8(struct span text)
{
    for (size_t len; text.len && (len = oracle_char_len(text));)
        text = span_after(text, len);
    return !text.len;
}

static inline void oracle_escape(struct buf *out, struct span text)
{
    while (text.len) {
        char piece[8];
        unsigned char byte = (unsigned char)text.data[0];
        size_t len = oracle_char_len(text);
        if (!len)
            snprintf(piece, sizeof piece, "\\\\x%02X", byte);
        else if (byte == '\n' || byte == '\r' || byte == '\t')
            strncpy(piece, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t", sizeof piece);
        else if (byte < 0x20)
            snprintf(piece, sizeof piece, "\\u%04x", byte);
        else if (byte == '"' || byte == '\\')
            snprintf(piece, sizeof piece, "\\%c", byte);
        else
            *(char *)mempcpy(piece, text.data, len) = '\0';
        buf_add(out, span_of(piece));
        text = span_after(text, len ? len : 1);
    }
}

static inline bool oracle_take(struct span *rest, const char *any_of)
{
    bool found = rest->len && rest->data[0] && strchr(any_of, rest->data[0]);
    *rest = span_after(*rest, found);
    return found;
}

static inline bool oracle_take_all(struct span *rest, const char *any_of)
{
    bool found = false;
    while (oracle_take(rest, any_of))
        found = true;
    return found;
}

static inline bool oracle_string(struct span *rest)
{
    if (!oracle_take(rest, "\""))
        return false;
    while (!oracle_take(rest, "\"")) {
        if (!rest->len || (unsigned char)rest->data[0] < 0x20)
            return false;
        if (!oracle_take(rest, "\\")) {
            *rest = span_after(*rest, 1);
        } else if (oracle_take(rest, "u")) {
            for (int i = 0; i < 4; i++)
                if (!oracle_take(rest, "0123456789abcdefABCDEF"))
                    return false;
        } else if (!oracle_take(rest, "\"\\/bfnrt")) {
            return false;
        }
    }
    return true;
}

static inline bool oracle_number(struct span *rest)
{
    static const char digits[] = "0123456789";
    oracle_take(rest, "-");
    if (!oracle_take(rest, "0") && !oracle_take_all(rest, digits))
        return false;
    if (oracle_take(rest, ".") && !oracle_take_all(rest, digits))
        return false;
    if (!oracle_take(rest, "eE"))
        return true;
    oracle_take(rest, "+-");
    return oracle_take_all(rest, digits);
}

static inline bool oracle_value(struct span *rest, int depth_left);

static inline bool oracle_items(struct span *rest, const char *closer, int depth_left)
{
    oracle_take_all(rest, " \t\r\n");
    if (depth_left < 0 || oracle_take(rest, closer))
        return depth_left >= 0;
    do {
        oracle_take_all(rest, " \t\r\n");
        bool is_keyed = rest->len && rest->data[0] == '"';
        if (*closer == '}' && !(is_keyed && oracle_value(rest, 0) && oracle_take(rest, ":")))
            return false;
        if (!oracle_value(rest, depth_left))
            return false;
    } while (oracle_take(rest, ","));
    return oracle_take(rest, closer);
}

static inline bool oracle_bare_value(struct span *rest, int depth_left)
{
    static const char *const words[] = {"true", "false", "null"};
    for (size_t i = 0; i < LENGTH_OF(words); i++) {
        if (span_starts_with(*rest, span_of(words[i]))) {
            *rest = span_after(*rest, strlen(words[i]));
            return true;
        }
    }
    if (oracle_take(rest, "{"))
        return oracle_items(rest, "}", depth_left - 1);
    if (oracle_take(rest, "["))
        return oracle_items(rest, "]", depth_left - 1);
    return rest->len && rest->data[0] == '"' ? oracle_string(rest) : oracle_number(rest);
}

static inline bool oracle_value(struct span *rest, int depth_left)
{
    oracle_take_all(rest, " \t\r\n");
    bool found = oracle_bare_value(rest, depth_left);
    oracle_take_all(rest, " \t\r\n");
    return found;
}

/* By the grammar of RFC 8259, whatever the encoding. */
static inline bool oracle_is_json(struct span text, int depth_max)
{
    return oracle_value(&text, depth_max) && !text.len;
}

/* What one line of a bulk request must be. */
static inline bool oracle_is_document(struct span text)
{
    return oracle_is_json(text, 100) && oracle_is_utf8(text) && text.data[0] == '{' &&
           !memchr(text.data, '\n', text.len) && !memchr(text.data, '\r', text.len);
}

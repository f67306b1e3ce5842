#include "common/escape.h"

size_t utf8_char_len(struct span text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (!text.len)
        return 0;
    if (bytes[0] < 0x80)
        return 1;
    size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || text.len < len)
        return 0;
    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    unsigned low = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
    unsigned high = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < low || bytes[1] > high)
        return 0;
    for (size_t i = 2; i < len; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return len;
}

bool utf8_valid(struct span text)
{
    for (size_t len; (len = utf8_char_len(text));)
        text = span_after(text, len);
    return text.len == 0;
}

bool escape_json(struct buf *out, struct span text)
{
    bool valid = true;
    while (text.len) {
        unsigned char byte = (unsigned char)text.data[0];
        size_t len = utf8_char_len(text);
        valid &= len > 0;
        if (!len)
            buf_printf(out, "\\\\x%02X", byte);
        else if (byte < 0x20)
            buf_printf(out, "\\u%04x", byte);
        else if (byte == '"' || byte == '\\')
            buf_printf(out, "\\%c", byte);
        else
            buf_add(out, (struct span){text.data, len});
        text = span_after(text, MAX(len, 1));
    }
    return valid;
}

void escape_terminal(struct buf *out, struct span text)
{
    while (text.len) {
        unsigned char byte = (unsigned char)text.data[0];
        size_t len = utf8_char_len(text);
        bool c1_control = len == 2 && byte == 0xc2 && (unsigned char)text.data[1] < 0xa0;
        if (!len || byte < 0x20 || byte == 0x7f || c1_control) {
            buf_printf(out, "\\x%02X", byte);
            len = 1;
        } else {
            buf_add(out, (struct span){text.data, len});
        }
        text = span_after(text, len);
    }
}

bool is_ascii(struct span text)
{
    unsigned char seen = 0;
    for (size_t i = 0; i < text.len; i++)
        seen |= (unsigned char)text.data[i];
    return seen < 0x80;
}

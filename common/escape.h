/* Any bytes as safe text. A byte that is not part of valid UTF-8 becomes the four characters \xNN. */
#pragma once

#include "common/bytes.h"

/* Appends the inside of a JSON string, without quotes. Returns false if it met invalid UTF-8. */
bool escape_json(struct buf *out, struct span text);

/* Room with which escape_json() will not move the buffer. */
#define ESCAPE_JSON_ROOM(len) (6 * (len) + 512)

/* Writes the NN of \xNN, and returns its end. */
static inline char *put_hex_byte(char *to, unsigned char byte)
{
    to[0] = "0123456789ABCDEF"[byte >> 4];
    to[1] = "0123456789ABCDEF"[byte & 0xf];
    return to + 2;
}

/* Appends text for a terminal or a one-line log: control characters become \xNN too. */
void escape_terminal(struct buf *out, struct span text);

/* The length of the valid UTF-8 character that `text` starts with, or 0. */
size_t utf8_char_len(struct span text);

/* The nearest place at or before `at` where no UTF-8 character is cut in two. */
size_t utf8_boundary(const char *text, size_t at);

bool utf8_valid(struct span text);
bool is_ascii(struct span text);

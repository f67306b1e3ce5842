/* Searches of short text, inlined. SSE2 is part of every x86-64, so it needs no choice at run time. */
#pragma once

#include "common/bytes.h"

#include <ctype.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline unsigned hex_digit_value(char digit)
{
    return (unsigned)(digit & 0xf) + (digit > '9' ? 9 : 0);
}

/* `digits` has two bytes. */
static inline bool read_hex_byte(const char *digits, char *byte)
{
    *byte = (char)(hex_digit_value(digits[0]) << 4 | hex_digit_value(digits[1]));
    return isxdigit((unsigned char)digits[0]) && isxdigit((unsigned char)digits[1]);
}

static inline bool is_json_special(char byte)
{
    return (unsigned char)byte < 0x20 || byte == '"' || byte == '\\';
}

/* The first quote, backslash or control character, or `end`. */
static inline const char *scan_to_json_special(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        /* Flipping bit 1 puts the quote just above the control characters, so one comparison finds both. */
        __m128i flipped = _mm_xor_si128(bytes, _mm_set1_epi8(2));
        __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(0x20)), flipped);
        int found = _mm_movemask_epi8(_mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        if (found)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    while (at < end && !is_json_special(*at))
        at++;
    return at;
}

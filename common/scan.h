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

#ifdef __SSE2__
#define SCAN_STRIDE 16

static inline __m128i scan_load(const char *at)
{
    return _mm_loadu_si128((const __m128i *)at);
}

static inline unsigned json_specials_at(const char *at)
{
    __m128i bytes = scan_load(at);
    /* Flipping bit 1 puts the quote just above the control characters, so one comparison finds both. */
    __m128i flipped = _mm_xor_si128(bytes, _mm_set1_epi8(2));
    __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(flipped, _mm_set1_epi8(0x20)), flipped);
    return (unsigned)_mm_movemask_epi8(_mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
}
#endif

/* The first quote, backslash or control character, or `end`. */
static inline const char *scan_to_json_special(const char *at, const char *end)
{
#ifdef __SSE2__
    if (end - at >= SCAN_STRIDE) {
        const char *last = end - SCAN_STRIDE; /* it overlaps the stride before, which had none */
        unsigned found;
        for (; at < last; at += SCAN_STRIDE)
            if ((found = json_specials_at(at)))
                return at + __builtin_ctz(found);
        return last + __builtin_ctz(json_specials_at(last) | 1U << SCAN_STRIDE);
    }
#endif
    while (at < end && !is_json_special(*at))
        at++;
    return at;
}

/* For a word of two bytes or more that is seldom there: memmem() alone builds a table on each call. */
static inline bool scan_contains(struct span text, struct span word)
{
#ifdef __SSE2__
    if (text.len >= SCAN_STRIDE + word.len) {
        __m128i seen = _mm_setzero_si128();
        const char *last = text.data + text.len - SCAN_STRIDE - (word.len - 1);
        for (const char *at = text.data; at < last + SCAN_STRIDE; at += SCAN_STRIDE) {
            const char *from = MIN(at, last);
            seen |= _mm_cmpeq_epi8(scan_load(from), _mm_set1_epi8(word.data[0])) &
                    _mm_cmpeq_epi8(scan_load(from + word.len - 2), _mm_set1_epi8(word.data[word.len - 2])) &
                    _mm_cmpeq_epi8(scan_load(from + word.len - 1), _mm_set1_epi8(word.data[word.len - 1]));
        }
        if (!_mm_movemask_epi8(seen))
            return false;
    }
#endif
    return memmem(text.data, text.len, word.data, word.len);
}

#include "common/escape.h"
#include "common/vectors.h"

bool vectors_forbidden;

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

size_t utf8_boundary(const char *text, size_t at)
{
    for (size_t back = 0; back <= MIN(at, 3); back++)
        if ((text[at - back] & 0xc0) != 0x80)
            return at - back;
    return at;
}

#ifdef HAS_AVX2
AVX2 static bool is_ascii_avx2(struct span text)
{
    __m256i seen = load_vector(text.data + text.len - VECTOR);
    for (size_t i = 0; i + VECTOR < text.len; i += VECTOR)
        seen |= load_vector(text.data + i);
    return !_mm256_movemask_epi8(seen);
}

/* The method of Keiser and Lemire: each kind of bad pair of bytes has a bit, and three tables, indexed by
 * nibbles, say which kinds the pair could be. A bit that all three agree on is a fault. */
enum {
    UNFINISHED = 1 << 0, /* a lead byte, then no continuation */
    STRAY = 1 << 1,      /* ASCII, then a continuation */
    LONG_2 = 1 << 2,     /* C0 or C1, then a continuation */
    LONG_3 = 1 << 3,     /* E0 80..9F */
    SURROGATE = 1 << 4,  /* ED A0..BF */
    F_THEN_8 = 1 << 5,   /* F0 or F5..FF, then 80..8F */
    F_THEN_9 = 1 << 6,   /* F4..FF, then 90..BF */
    CONTINUED = 1 << 7,  /* two continuations: right in a third or fourth place, and only there */
    ANY_LOW = UNFINISHED | STRAY | CONTINUED,
    PAST_F4 = ANY_LOW | F_THEN_8 | F_THEN_9,
    ANY_TAIL = STRAY | LONG_2 | CONTINUED,
};

static const unsigned char by_first_high[16] = {[0 ... 7] = STRAY,
                                                [8 ... 0xb] = CONTINUED,
                                                [0xc] = UNFINISHED | LONG_2,
                                                [0xd] = UNFINISHED,
                                                [0xe] = UNFINISHED | LONG_3 | SURROGATE,
                                                [0xf] = UNFINISHED | F_THEN_8 | F_THEN_9};
static const unsigned char by_first_low[16] = {[0] = ANY_LOW | LONG_2 | LONG_3 | F_THEN_8,
                                               [1] = ANY_LOW | LONG_2,
                                               [2 ... 3] = ANY_LOW,
                                               [4] = ANY_LOW | F_THEN_9,
                                               [5 ... 0xc] = PAST_F4,
                                               [0xd] = PAST_F4 | SURROGATE,
                                               [0xe ... 0xf] = PAST_F4};
static const unsigned char by_second_high[16] = {[0 ... 7] = UNFINISHED,
                                                 [8] = ANY_TAIL | LONG_3 | F_THEN_8,
                                                 [9] = ANY_TAIL | LONG_3 | F_THEN_9,
                                                 [0xa ... 0xb] = ANY_TAIL | SURROGATE | F_THEN_9,
                                                 [0xc ... 0xf] = UNFINISHED};

AVX2 static inline __m256i look_up(const unsigned char table[16], __m256i nibbles)
{
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                               nibbles & _mm256_set1_epi8(0xf));
}

/* The faults that end in `bytes`, given the same bytes moved back by one, two and three places. */
AVX2 static inline __m256i faults(__m256i bytes, __m256i back1, __m256i back2, __m256i back3)
{
    __m256i kinds = look_up(by_first_high, _mm256_srli_epi16(back1, 4)) & look_up(by_first_low, back1) &
                    look_up(by_second_high, _mm256_srli_epi16(bytes, 4));
    __m256i third_or_fourth = _mm256_subs_epu8(back2, _mm256_set1_epi8(0xe0 - 0x80)) |
                              _mm256_subs_epu8(back3, _mm256_set1_epi8(0xf0 - 0x80));
    return kinds ^ (third_or_fourth & _mm256_set1_epi8((char)CONTINUED));
}

AVX2 static inline __m256i faults_at(const char *at)
{
    return faults(load_vector(at), load_vector(at - 1), load_vector(at - 2), load_vector(at - 3));
}

AVX2 static bool utf8_valid_avx2(struct span text)
{
    __m256i first = load_vector(text.data);
    __m256i before = _mm256_permute2x128_si256(_mm256_setzero_si256(), first, 0x21);
    __m256i found = faults(first, _mm256_alignr_epi8(first, before, 15),
                           _mm256_alignr_epi8(first, before, 14), _mm256_alignr_epi8(first, before, 13));
    for (size_t i = VECTOR; i + VECTOR < text.len; i += VECTOR)
        found |= faults_at(text.data + i);
    found |= faults_at(text.data + text.len - VECTOR);
    const unsigned char *end = (const unsigned char *)text.data + text.len;
    return _mm256_testz_si256(found, found) && end[-1] < 0xc0 && end[-2] < 0xe0 && end[-3] < 0xf0;
}
#endif

bool is_ascii(struct span text)
{
#ifdef HAS_AVX2
    if (text.len >= VECTOR && use_avx2())
        return is_ascii_avx2(text);
#endif
    uint64_t seen = 0;
    for (; text.len >= WORD; text = span_after(text, WORD))
        seen |= load_word(text.data);
    for (size_t i = 0; i < text.len; i++)
        seen |= (unsigned char)text.data[i];
    return !(seen & EACH_BYTE(0x80));
}

bool utf8_valid(struct span text)
{
    if (is_ascii(text))
        return true;
#ifdef HAS_AVX2
    if (text.len >= VECTOR + 3 && use_avx2())
        return utf8_valid_avx2(text);
#endif
    for (size_t len; (len = utf8_char_len(text));)
        text = span_after(text, len);
    return text.len == 0;
}

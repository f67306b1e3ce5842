#include "common/escape.h"

#include "common/scan.h"
#include "common/vectors.h"

#define ESCAPE_LEN_MAX 6
/* A stride is stored whole before it is known how much of it is plain. */
#define STRIDE_MAX 32

static inline char *put_escape(char *to, unsigned char byte)
{
    static const char letters[128] = {['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (byte >= 0x80)
        return put_hex_byte(mempcpy(to, "\\\\x", 3), byte);
    if (!letters[byte]) {
        to = put_hex_byte(mempcpy(to, "\\u00", 4), byte);
        to[-1] |= 0x20; /* lower case, as most writers have it */
        return to;
    }
    to[0] = '\\';
    to[1] = letters[byte];
    return to + 2;
}

/* Keeps room after `to` for a stride of escapes and for `left` plain bytes. */
static inline char *keep_room(struct buf *out, char *to, size_t left)
{
    size_t wanted = left + (ESCAPE_LEN_MAX + 1) * STRIDE_MAX;
    if ((size_t)(out->data + out->room - to) >= wanted)
        return to;
    out->len = (size_t)(to - out->data);
    return buf_reserve(out, wanted);
}

static bool escape_by_character(struct buf *out, struct span text)
{
    bool valid = true;
    char *to = buf_reserve(out, text.len);
    for (const char *at = text.data, *end = at + text.len; at < end;) {
        size_t len = *at & 0x80 ? utf8_char_len(span_between(at, end)) : 1;
        if (!len || is_json_special(*at)) {
            valid &= len > 0;
            to = put_escape(keep_room(out, to, (size_t)(end - at)), (unsigned char)*at);
            at++;
        } else {
            while (len--)
                *to++ = *at++;
        }
    }
    out->len = (size_t)(to - out->data);
    return valid;
}

/* Gives one bit for each of a stride's bytes that JSON must escape, first byte lowest, and notes in `*high`
 * whether any is over 0x7f. */
typedef uint64_t find_specials(const char *at, uint64_t *high);

struct stride {
    size_t len;
    unsigned bits_per_byte;
    find_specials *find;
};

/* Writes the stride at `at` from its byte `next` on. */
static ALWAYS_INLINE char *put_stride(char *to, const char *at, size_t next, uint64_t specials,
                                      struct stride stride)
{
    char padded[2 * STRIDE_MAX] = {0};
    memcpy(padded, at, stride.len);
    for (specials &= UINT64_MAX << next * stride.bits_per_byte; specials; specials &= specials - 1) {
        size_t special = (size_t)__builtin_ctzll(specials) / stride.bits_per_byte;
        memcpy(to, padded + next, stride.len);
        to = put_escape(to + (special - next), (unsigned char)at[special]);
        next = special + 1;
    }
    memcpy(to, padded + next, stride.len);
    return to + (stride.len - next);
}

/* `text` is at least one stride long. Most text is ASCII, so UTF-8 is checked afterwards, and only if need
 * be. */
static ALWAYS_INLINE bool escape_by_stride(struct buf *out, struct span text, struct stride stride)
{
    size_t start = out->len;
    char *to = buf_reserve(out, text.len);
    const char *at = text.data, *end = at + text.len, *last = end - stride.len;
    uint64_t high = 0, specials;
    for (; at < last; at += stride.len) {
        if (__builtin_expect(!(specials = stride.find(at, &high)), 1))
            to = mempcpy(to, at, stride.len);
        else
            to = put_stride(keep_room(out, to, (size_t)(end - at)), at, 0, specials, stride);
    }
    /* The last stride overlaps the one before. With nothing in it to escape, so may its copy. */
    if ((specials = stride.find(last, &high)))
        to = put_stride(keep_room(out, to, 0), last, (size_t)(at - last), specials, stride);
    else
        to = mempcpy(to - (at - last), last, stride.len);
    bool valid = !high || utf8_valid(text);
    out->len = valid ? (size_t)(to - out->data) : start;
    return valid || escape_by_character(out, text);
}

static inline uint64_t specials_in_word(const char *at, uint64_t *high)
{
    uint64_t word = load_word(at), low = word & EACH_BYTE(0x7f);
    /* Flipping bit 1 puts the quote just above the control characters, so one comparison finds both. */
    uint64_t above_quote = (low ^ EACH_BYTE(2)) + EACH_BYTE(0x80 - 0x21);
    uint64_t no_backslash = (low ^ EACH_BYTE('\\')) + EACH_BYTE(0x7f);
    *high |= word & EACH_BYTE(0x80);
    return ~(word | (above_quote & no_backslash)) & EACH_BYTE(0x80);
}

static bool escape_by_word(struct buf *out, struct span text)
{
    return escape_by_stride(out, text, (struct stride){WORD, 8, specials_in_word});
}

#ifdef HAS_AVX2
AVX2 static inline uint64_t specials_in_vector(const char *at, uint64_t *high)
{
    __m256i bytes = load_vector(at);
    __m256i flipped = bytes ^ _mm256_set1_epi8(2);
    __m256i low = _mm256_cmpeq_epi8(_mm256_min_epu8(flipped, _mm256_set1_epi8(0x20)), flipped);
    *high |= (uint32_t)_mm256_movemask_epi8(bytes);
    return (uint32_t)_mm256_movemask_epi8(low | _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
}

AVX2 static bool escape_by_vector(struct buf *out, struct span text)
{
    return escape_by_stride(out, text, (struct stride){VECTOR, 1, specials_in_vector});
}
#endif

bool escape_json(struct buf *out, struct span text)
{
#ifdef HAS_AVX2
    if (text.len >= VECTOR && use_avx2())
        return escape_by_vector(out, text);
#endif
    if (text.len >= WORD)
        return escape_by_word(out, text);
    return !text.len || escape_by_character(out, text);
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

#include "common/escape.h"

#include "common/scan.h"
#include "common/vectors.h"

#define ESCAPE_LEN_MAX 6
/* A stride is stored whole before it is known how much of it is plain. */
#define STRIDE_MAX 32

static inline char *put_hex(char *to, unsigned char byte, const char digits[16])
{
    to[0] = digits[byte >> 4];
    to[1] = digits[byte & 0xf];
    return to + 2;
}

static inline char *put_escape(char *to, unsigned char byte)
{
    static const char letters[128] = {['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (byte >= 0x80)
        return put_hex(mempcpy(to, "\\\\x", 3), byte, "0123456789ABCDEF");
    if (!letters[byte])
        return put_hex(mempcpy(to, "\\u00", 4), byte, "0123456789abcdef");
    to[0] = '\\';
    to[1] = letters[byte];
    return to + 2;
}

/* Keeps room after `to` for one escape and for `left` plain bytes. */
static inline char *keep_room(struct buf *out, char *to, size_t left)
{
    size_t wanted = left + ESCAPE_LEN_MAX + STRIDE_MAX;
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

/* Gives a mask, first byte lowest, of a stride's bytes that JSON must escape, and adds those over 0x7f to
 * `*high`. Only its lowest bit need be exact. */
typedef uint64_t find_specials(const char *at, uint64_t *high);

/* `text` is at least one stride long. Most text is ASCII, so UTF-8 is checked afterwards, and only if need
 * be. */
static inline __attribute__((always_inline)) bool escape_by_stride(struct buf *out, struct span text,
                                                                   size_t stride, unsigned bits_per_byte,
                                                                   find_specials *find)
{
    size_t start = out->len;
    char *to = buf_reserve(out, text.len + STRIDE_MAX);
    const char *at = text.data, *end = at + text.len, *last = end - stride;
    uint64_t high = 0;
    while (at <= last) {
        uint64_t specials = find(at, &high);
        memcpy(to, at, stride);
        if (__builtin_expect(!specials, 1)) {
            at += stride;
            to += stride;
            continue;
        }
        size_t plain = (size_t)__builtin_ctzll(specials) / bits_per_byte;
        to = put_escape(keep_room(out, to + plain, (size_t)(end - at)), (unsigned char)at[plain]);
        at += plain + 1;
    }
    if (!find(last, &high)) {
        /* Nothing in the last stride was escaped, so it may overlap what is written already. */
        to += end - at;
        memcpy(to - stride, last, stride);
    } else {
        for (to = keep_room(out, to, stride * ESCAPE_LEN_MAX); at < end; at++)
            if (is_json_special(*at))
                to = put_escape(to, (unsigned char)*at);
            else
                *to++ = *at;
    }
    bool valid = !high || utf8_valid(text);
    out->len = valid ? (size_t)(to - out->data) : start;
    return valid || escape_by_character(out, text);
}

static inline uint64_t specials_in_word(const char *at, uint64_t *high)
{
    uint64_t word = load_word(at);
    /* Flipping bit 1 puts the quote just above the control characters, so one comparison finds both. */
    uint64_t low = (word ^ EACH_BYTE(2)) - EACH_BYTE(0x21);
    uint64_t backslashes = (word ^ EACH_BYTE('\\')) - EACH_BYTE(1);
    *high |= word & EACH_BYTE(0x80);
    return (low | backslashes) & ~word & EACH_BYTE(0x80);
}

static bool escape_by_word(struct buf *out, struct span text)
{
    return escape_by_stride(out, text, WORD, 8, specials_in_word);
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
    return escape_by_stride(out, text, VECTOR, 1, specials_in_vector);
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

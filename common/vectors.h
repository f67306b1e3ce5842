/* Many bytes at a time: AVX2 where the processor has it, else a 64-bit word. */
#pragma once

#include "common/bytes.h"

#include <endian.h>

#define WORD 8
#define EACH_BYTE(value) (0x0101010101010101u * (value))

/* Tests set it to reach the portable code. */
extern bool vectors_forbidden;

/* The first byte is the lowest. */
static inline uint64_t load_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

#ifdef __x86_64__
#include <immintrin.h>

#define HAS_AVX2
#define AVX2 __attribute__((target("avx2")))
#define VECTOR 32

static inline bool use_avx2(void)
{
    return __builtin_cpu_supports("avx2") && !vectors_forbidden;
}

AVX2 static inline __m256i load_vector(const char *at)
{
    return _mm256_loadu_si256((const __m256i *)at);
}
#endif

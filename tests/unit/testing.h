/* cmocka, after the headers that it needs, and what several tests share. */
#pragma once

#include "common/bytes.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#define TEST(name) static void name(UNUSED void **state)

#define assert_span_equal(actual, expected)             \
    do {                                                \
        assert_int_equal((actual).len, (expected).len); \
        assert_true(span_equal((actual), (expected)));  \
    } while (0)

static inline int remove_entry(const char *path, UNUSED const struct stat *stat, UNUSED int type,
                               UNUSED struct FTW *at)
{
    return remove(path);
}

static inline int remove_tree(const char *folder)
{
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static inline unsigned number_from_environment(const char *name, unsigned fallback)
{
    const char *text = getenv(name);
    return text ? (unsigned)strtoul(text, NULL, 10) : fallback;
}

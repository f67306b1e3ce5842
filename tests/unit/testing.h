/* cmocka, after the headers that it needs. */
#pragma once

#include "common/bytes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define TEST(name) static void name(UNUSED void **state)

#define assert_span_equal(actual, expected)             \
    do {                                                \
        assert_int_equal((actual).len, (expected).len); \
        assert_true(span_equal((actual), (expected)));  \
    } while (0)

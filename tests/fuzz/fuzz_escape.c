#include "common/escape.h"
#include "common/vectors.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(struct span input)
{
    AUTO_BUF expected = {0};
    oracle_escape(&expected, input);
    bool valid = oracle_is_utf8(input);
    for (int portable = 0; portable < 2; portable++) {
        AUTO_BUF actual = {0};
        vectors_forbidden = portable;
        bool said_valid = escape_json(&actual, input);
        assert(said_valid == valid && utf8_valid(input) == valid);
        assert(span_equal(buf_span(&actual), buf_span(&expected)));
    }
    AUTO_BUF shown = {0};
    escape_terminal(&shown, input);
    assert(oracle_is_utf8(buf_span(&shown)));
    for (size_t i = 0; i < shown.len; i++)
        assert(!iscntrl((unsigned char)shown.data[i]));
}

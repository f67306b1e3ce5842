/* The input is four bytes that choose features, limit, flush and windows, and then a stream. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/cutting.h"

#define CHOICE_BYTES 4
#define BOM_LEN_MAX 4

static void fuzz(struct span input)
{
    static struct test_source *sources[LENGTH_OF(every_feature)];
    if (input.len < CHOICE_BYTES)
        return;
    const unsigned char *choices = (const unsigned char *)input.data;
    struct span stream = span_after(input, CHOICE_BYTES);
    size_t feature = choices[0] % LENGTH_OF(every_feature);
    if (!sources[feature])
        sources[feature] = load_source(every_feature[feature]);
    struct cutter *cutter = sources[feature]->cut.cutter;
    shrink_limits(cutter, 24 + choices[1] % 64U);
    struct flush_at flushes[] = {
        {MIN(BOM_LEN_MAX + stream.len * choices[2] / 256, stream.len), choices[1] / 64 % 3},
        {stream.len, CUT_FLUSH_ALL},
    };
    unsigned seed = choices[3];
    AUTO_CUTTING whole = cut_stream(cutter, stream, flushes, LENGTH_OF(flushes), NULL);
    AUTO_CUTTING stepwise = cut_stream(cutter, stream, flushes, LENGTH_OF(flushes), &seed);
    assert(same_events(&whole, &stepwise));
}

/* A target is tests/fuzz/fuzz_NAME.c. Its seeds are the lines of seeds/NAME, with printf's %b escapes. */
#pragma once

#include "tests/fuzz/oracles.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fuzz(struct span input);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct span){(const char *)data, size});
    return 0;
}

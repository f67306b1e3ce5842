/* The records that container runtimes write: CRI (containerd, CRI-O) and Docker's json-file. */
#pragma once

#include "common/block.h"

struct fragment {
    uint32_t stream; /* EVENT_STDOUT, EVENT_STDERR or EVENT_NOT_CONTAINER */
    int64_t time_ns;
    bool unfinished; /* its line goes on in a later record */
};

/* Appends the record's text to `out`: all of it, if it is in neither format. */
struct fragment container_parse(struct span record, struct buf *out);

/* A quick look that agrees with container_parse() on whatever a runtime writes. */
bool container_is_stderr(struct span record);

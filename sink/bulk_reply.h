/* What the answer to a bulk request means for each document. No I/O. */
#pragma once

#include "common/bytes.h"

/* Leaves one short item for each document, so that positions are kept. */
#define BULK_FILTER_PATH "items.*.status,items.*.failure_store,items.*.error"

enum item_outcome {
    ITEM_STORED,
    ITEM_PRESENT, /* its id was there already */
    ITEM_REFUSED, /* for its content */
    ITEM_UNCLEAR, /* refused, for its content or for the cluster's condition */
    ITEM_HELD,    /* not stored, for the cluster's condition */
    ITEM_UNKNOWN, /* it may have been stored */
};

struct bulk_item {
    enum item_outcome outcome;
    int status;
    struct span error; /* a JSON object */
};

/* The quick check for the usual reply. False says nothing: ask bulk_read_items(). */
bool bulk_all_created(struct span reply, size_t count);

/* False unless the reply is sound and has exactly `count` items. They borrow from it. */
MUST_CHECK bool bulk_read_items(struct span reply, struct bulk_item *items, size_t count);

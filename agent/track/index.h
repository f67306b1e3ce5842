/* An index from a number to several items, which carry their own links. Zeroed is empty. */
#pragma once

#include "common/list.h"

#include <stdint.h>

struct index_link {
    struct link link;
    uint64_t key;
};

struct index {
    struct list *buckets;
    size_t bucket_count;
    size_t count;
};

/* Adds the link, or gives it another key. */
void index_move(struct index *index, struct index_link *place, uint64_t key);
/* Accepts a link that is not in the index. */
void index_remove(struct index *index, struct index_link *place);
/* The link with this key that was added next after `after`, or first if that is NULL. NULL at the end. */
struct link *index_next(const struct index *index, uint64_t key, const struct link *after);
/* Every link must have been removed. */
void index_free(struct index *index);

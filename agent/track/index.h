/* A hash index of items that carry their own links, and whose keys may repeat. It keeps no keys, so an
 * item costs three pointers. Zeroed is empty. */
#pragma once

#include "common/list.h"

#include <stdint.h>

struct index_link {
    struct index_link *next;
    struct index_link **from; /* NULL: in no index */
};

struct index {
    struct index_link **buckets;
    size_t bucket_count;
    size_t count;
};

typedef uint64_t index_key_of(const struct index_link *link);

/* Adds the link, or files it anew after its key has changed. */
void index_file(struct index *index, struct index_link *link, index_key_of *key_of);
/* Accepts a link that is not in the index. */
void index_remove(struct index *index, struct index_link *link);
/* The chain that holds the key's items, among others. */
struct index_link *index_chain(const struct index *index, uint64_t key);
void index_free(struct index *index);

#define INDEX_OWNER(link, type, member) ((type *)link_owner(link, offsetof(type, member)))

/* In both loops the body may remove the item that it is given, and may change nothing else. */
#define CHAIN_FOREACH(item, chain, type, member)                                         \
    for (type *item = INDEX_OWNER(chain, type, member), *item##_next = NULL;             \
         (item) && (item##_next = INDEX_OWNER((item)->member.next, type, member), true); \
         (item) = item##_next)

/* `break` does not leave it. */
#define INDEX_FOREACH(item, index, type, member)                                           \
    for (size_t item##_bucket = 0; item##_bucket < (index)->bucket_count; item##_bucket++) \
        CHAIN_FOREACH (item, (index)->buckets[item##_bucket], type, member)

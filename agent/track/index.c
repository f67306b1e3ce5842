#include "agent/track/index.h"

#include "common/alloc.h"

#define LINKS_PER_BUCKET 2

static struct list *bucket_of(const struct index *index, uint64_t key)
{
    /* Inode numbers come in strides, so their low bits alone would crowd a few buckets. */
    return &index->buckets[(key * 0x9e3779b97f4a7c15 >> 32) & (index->bucket_count - 1)];
}

static void grow(struct index *index)
{
    struct index old = *index;
    index->bucket_count = old.bucket_count ? old.bucket_count * 2 : 4;
    index->buckets = xcalloc(index->bucket_count, sizeof *index->buckets);
    for (size_t i = 0; i < old.bucket_count; i++)
        LIST_FOREACH (place, &old.buckets[i], struct index_link, link)
            list_append(bucket_of(index, place->key), &place->link);
    free(old.buckets);
}

void index_move(struct index *index, struct index_link *place, uint64_t key)
{
    index_remove(index, place);
    if (index->count++ >= index->bucket_count * LINKS_PER_BUCKET)
        grow(index);
    place->key = key;
    list_append(bucket_of(index, key), &place->link);
}

void index_remove(struct index *index, struct index_link *place)
{
    index->count -= link_is_listed(&place->link);
    link_remove(&place->link);
}

struct link *index_next(const struct index *index, uint64_t key, const struct link *after)
{
    if (!index->count)
        return NULL;
    const struct list *bucket = bucket_of(index, key);
    struct link *link = list_after(bucket, after ? after : &bucket->ends);
    while (link && ((struct index_link *)link)->key != key)
        link = list_after(bucket, link);
    return link;
}

void index_free(struct index *index)
{
    free(index->buckets);
    *index = (struct index){0};
}

#include "agent/track/index.h"

#include "common/alloc.h"

#define LINKS_PER_BUCKET 2

static struct index_link **bucket_of(const struct index *index, uint64_t key)
{
    /* Inode numbers come in strides, so their low bits alone would crowd a few buckets. */
    return &index->buckets[(key * 0x9e3779b97f4a7c15 >> 32) & (index->bucket_count - 1)];
}

static void push(struct index_link **bucket, struct index_link *link)
{
    *link = (struct index_link){*bucket, bucket};
    if (link->next)
        link->next->from = &link->next;
    *bucket = link;
}

static void grow(struct index *index, index_key_of *key_of)
{
    struct index old = *index;
    index->bucket_count = old.bucket_count ? old.bucket_count * 2 : 2;
    index->buckets = xcalloc(index->bucket_count, sizeof(struct index_link *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct index_link *link = old.buckets[i], *next; link; link = next) {
            next = link->next;
            push(bucket_of(index, key_of(link)), link);
        }
    }
    free(old.buckets);
}

void index_file(struct index *index, struct index_link *link, index_key_of *key_of)
{
    index_remove(index, link);
    if (index->count++ >= index->bucket_count * LINKS_PER_BUCKET)
        grow(index, key_of);
    push(bucket_of(index, key_of(link)), link);
}

void index_remove(struct index *index, struct index_link *link)
{
    if (!link->from)
        return;
    *link->from = link->next;
    if (link->next)
        link->next->from = link->from;
    *link = (struct index_link){0};
    index->count--;
}

struct index_link *index_chain(const struct index *index, uint64_t key)
{
    return index->count ? *bucket_of(index, key) : NULL;
}

void index_free(struct index *index)
{
    free(index->buckets);
    *index = (struct index){0};
}

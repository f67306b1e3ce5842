/* A hash map from bytes to pointers. It copies keys and does not own values. Zeroed is empty. Not locked. */
#pragma once

#include "common/bytes.h"

struct map_entry {
    struct map_entry *next;
    void *value;
    uint32_t hash;
    uint32_t key_len;
    char key[]; /* followed by a NUL */
};

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* A variable's own bytes as a key. */
#define MAP_KEY(variable) ((struct span){(const char *)&(variable), sizeof(variable)})

/* The body may remove the entry that it is given, and may change nothing else. */
#define MAP_FOREACH(entry, map)                                               \
    for (struct map_entry *entry = map_next(map, NULL), *entry##_next = NULL; \
         (entry) && (entry##_next = map_next(map, entry), true); (entry) = entry##_next)

struct map_entry *map_find(const struct map *map, struct span key);
void *map_get(const struct map *map, struct span key);
/* Adds or replaces. */
struct map_entry *map_put(struct map *map, struct span key, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, struct span key);
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);
/* Empties the map, passing each value to `free_value` unless that is NULL. */
void map_clear(struct map *map, void (*free_value)(void *));

static inline struct span map_entry_key(const struct map_entry *entry)
{
    return (struct span){entry->key, entry->key_len};
}

#include "common/map.h"

#include "common/hash.h"

static struct map_entry **bucket_of(const struct map *map, uint32_t hash)
{
    return &map->buckets[hash & (map->bucket_count - 1)];
}

static struct map_entry **find_link(const struct map *map, struct span key, uint32_t hash)
{
    struct map_entry **link = bucket_of(map, hash);
    while (*link && ((*link)->hash != hash || !span_equal(map_entry_key(*link), key)))
        link = &(*link)->next;
    return link;
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->bucket_count = old.bucket_count ? old.bucket_count * 2 : 4;
    map->buckets = xcalloc(map->bucket_count, sizeof(struct map_entry *));
    MAP_FOREACH (entry, &old) {
        struct map_entry **bucket = bucket_of(map, entry->hash);
        entry->next = *bucket;
        *bucket = entry;
    }
    free(old.buckets);
}

struct map_entry *map_find(const struct map *map, struct span key)
{
    return map->count ? *find_link(map, key, (uint32_t)hash_bytes(key, 0)) : NULL;
}

void *map_get(const struct map *map, struct span key)
{
    struct map_entry *entry = map_find(map, key);
    return entry ? entry->value : NULL;
}

struct map_entry *map_put(struct map *map, struct span key, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    uint32_t hash = (uint32_t)hash_bytes(key, 0);
    struct map_entry **link = find_link(map, key, hash);
    if (!*link) {
        *link = xcalloc(1, sizeof **link + key.len + 1);
        (*link)->hash = hash;
        (*link)->key_len = (uint32_t)key.len;
        if (key.len)
            memcpy((*link)->key, key.data, key.len);
        map->count++;
    }
    (*link)->value = value;
    return *link;
}

void *map_remove(struct map *map, struct span key)
{
    if (!map->count)
        return NULL;
    struct map_entry **link = find_link(map, key, (uint32_t)hash_bytes(key, 0));
    struct map_entry *entry = *link;
    if (!entry)
        return NULL;
    void *value = entry->value;
    *link = entry->next;
    map->count--;
    free(entry);
    return value;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
    if (entry && entry->next)
        return entry->next;
    for (size_t i = entry ? (entry->hash & (map->bucket_count - 1)) + 1 : 0; i < map->bucket_count; i++)
        if (map->buckets[i])
            return map->buckets[i];
    return NULL;
}

void map_clear(struct map *map, void (*free_value)(void *))
{
    MAP_FOREACH (entry, map) {
        if (free_value)
            free_value(entry->value);
        free(entry);
    }
    free(map->buckets);
    *map = (struct map){0};
}

#include "agent/track/shared_path.h"

#include <stddef.h>

struct shared_path {
    uint32_t holders;
    char text[];
};

static struct shared_path *shared_path_of(const char *text)
{
    return (struct shared_path *)(text - offsetof(struct shared_path, text));
}

void shared_path_set(const char **place, struct span path)
{
    struct shared_path *shared = path.len ? xcalloc(1, sizeof *shared + path.len + 1) : NULL;
    shared_path_share(place, shared ? memcpy(shared->text, path.data, path.len) : NULL);
}

void shared_path_share(const char **place, const char *shared)
{
    if (shared)
        shared_path_of(shared)->holders++;
    if (*place && !--shared_path_of(*place)->holders)
        free(shared_path_of(*place));
    *place = shared;
}

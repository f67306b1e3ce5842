#include "sink/router.h"

static size_t least_loaded(const struct router *router, size_t lane_count, size_t preferred)
{
    for (size_t lane = 0; lane < lane_count; lane++)
        if (router->loads[lane] < router->loads[preferred])
            preferred = lane;
    return preferred;
}

size_t router_add(struct router *router, size_t lane_count, uint64_t hash, bool fixed,
                  struct delivery *delivery)
{
    delivery->group = hash % ROUTER_GROUPS;
    __auto_type group = &router->groups[delivery->group];
    if (!group->weight) {
        size_t by_hash = delivery->group % lane_count;
        group->lane = fixed ? by_hash : least_loaded(router, lane_count, by_hash);
    }
    group->weight += delivery->weight;
    router->loads[group->lane] += delivery->weight;
    return group->lane;
}

void router_remove(struct router *router, const struct delivery *delivery)
{
    __auto_type group = &router->groups[delivery->group];
    group->weight -= delivery->weight;
    router->loads[group->lane] -= delivery->weight;
}

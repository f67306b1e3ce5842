/* Which lane takes a record. Records of one group (a file, or another producer's partition) stay in order, so
 * a group keeps its lane while it has any in flight. Then it goes to the lane with the least to do: by a hash
 * alone, a few busy files would often leave a lane idle. No I/O. The consumer thread calls. */
#pragma once

#include "sink/delivery.h"

#define ROUTER_GROUPS 1024

/* Zeroed is empty. */
struct router {
    size_t loads[LANES_MAX];
    struct {
        size_t weight;
        size_t lane;
    } groups[ROUTER_GROUPS];
};

/* Returns the lane. With `fixed`, the hash alone decides. */
size_t router_add(struct router *router, size_t lane_count, uint64_t hash, bool fixed,
                  struct delivery *delivery);
/* Call once the delivery is handed back. */
void router_remove(struct router *router, const struct delivery *delivery);

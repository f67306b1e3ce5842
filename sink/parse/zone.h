/* Time zones from the system's zoneinfo. libc holds one zone for the whole process, and changing it is not
 * safe among threads, so the files (RFC 8536) are read here. */
#pragma once

#include "common/bytes.h"

struct zone_change {
    int64_t from; /* on the zone's own clock, in seconds since 1970 */
    int offset;
};

/* Zeroed is UTC. */
struct zone {
    int first_offset;
    VEC(struct zone_change) changes;
};

/* Takes a name such as Europe/Berlin, or an offset such as +02:00. Returns 0 or a negative errno. */
MUST_CHECK int zone_load(struct zone *zone, const char *name);
const char *zone_folder(void);

/* Seconds east of UTC when the zone's clock shows `local`. A time that is repeated or skipped gets the offset
 * from before the change. */
int zone_offset(const struct zone *zone, int64_t local);

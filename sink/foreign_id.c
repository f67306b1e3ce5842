#include "sink/foreign_id.h"

#include "common/clock.h"

#include <endian.h>

/* An id in the form of an event's, with `stream` in place of the UUID. */
static void make_id(uint64_t stream, uint64_t offset, uint64_t seed, struct span text, char id[EVENT_ID_LEN])
{
    uuid_t stream_id = {0};
    stream = htobe64(stream);
    memcpy(stream_id, &stream, sizeof stream);
    event_id(stream_id, seed, &(struct event){.text = text, .offset = offset & OFFSET_MAX}, id);
}

void foreign_id_from_given(struct span topic, struct span given, uint64_t index_hash, char id[EVENT_ID_LEN],
                           char ledger_name[EVENT_ID_LEN])
{
    uint64_t topic_hash = hash_bytes(topic, 0);
    XXH128_hash_t hash = XXH3_128bits_withSeed(given.data, given.len, topic_hash);
    make_id(hash.high64, hash.low64, topic_hash, given, id);
    make_id(hash.high64, hash.low64, index_hash, given, ledger_name);
}

/* A recreated topic repeats offsets, so content and time go into the id. The ledger's name changes by the
 * hour, or its mark would keep all of the new topic in doubt. */
void foreign_id_from_place(const struct origin *origin, struct span key, struct span value,
                           char id[EVENT_ID_LEN], char ledger_name[EVENT_ID_LEN])
{
    uint64_t stream = hash_bytes(origin->topic, 0) + (uint64_t)origin->partition;
    make_id(stream, (uint64_t)origin->offset, hash_bytes(key, (uint64_t)origin->timestamp), value, id);
    make_id(stream, (uint64_t)(origin->timestamp / HOURS), 0, SPAN(""), ledger_name);
}

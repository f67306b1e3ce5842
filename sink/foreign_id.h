/* Document ids and ledger names for other producers' records. Both are stored: see docs/record-format.md. */
#pragma once

#include "common/block.h"

/* Where a record first stood in Kafka. A dead letter carries its own. */
struct origin {
    struct span topic;
    int32_t partition;
    int64_t offset;
    int64_t timestamp; /* milliseconds, or -1 */
};

/* For a record that carries the event id `given`. */
void foreign_id_from_given(struct span topic, struct span given, uint64_t index_hash, char id[EVENT_ID_LEN],
                           char ledger_name[EVENT_ID_LEN]);
/* For one that carries none. */
void foreign_id_from_place(const struct origin *origin, struct span key, struct span value,
                           char id[EVENT_ID_LEN], char ledger_name[EVENT_ID_LEN]);

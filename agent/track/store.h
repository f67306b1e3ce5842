/* The state directory: its lock, and an SQLite table of checksummed rows. It knows nothing of their meaning.
 */
#pragma once

#include "common/bytes.h"

struct store;

/* Locks the directory, making it if need be; read-only does neither. Returns NULL after logging why. */
struct store *store_open(const char *directory, bool read_only);
void store_close(struct store *store);

enum store_result { STORE_OK, STORE_DAMAGED, STORE_FAILED };

/* Calls `take` for each row in order of id; false from it means damage. Logs what goes wrong. */
MUST_CHECK enum store_result
store_load(struct store *store, bool (*take)(void *context, int64_t id, struct span row), void *context);

/* Sets a damaged database aside; the next transaction starts an empty one. */
void store_discard(struct store *store);

/* A transaction. The first failure is remembered, and store_commit() reports it. */
void store_begin(struct store *store);
void store_put(struct store *store, int64_t id, struct span row);
void store_delete(struct store *store, int64_t id);
/* Unless it returns STORE_OK the transaction may or may not be durable, and `cause` says why. */
MUST_CHECK enum store_result store_commit(struct store *store, struct buf *cause);

/* The time of the first start is kept outside the database, so that damage is not taken for one. 0: none. */
int64_t store_first_start(const struct store *store);
MUST_CHECK bool store_mark_first_start(const struct store *store, int64_t time_ns);

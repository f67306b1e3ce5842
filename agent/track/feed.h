/* Feeds: the config's sources as they run. */
#pragma once

#include "agent/track/types.h"

/* Finds or makes it. */
struct feed *feed_named(struct tracker *tracker, const char *name);
/* Points the feeds at tracker->config. */
void feeds_configure(struct tracker *tracker);
void feeds_free_all(struct tracker *tracker);

/* Whether the feed's source, as it is now, takes a file at this path or a rotated name of one. */
bool feed_wants(const struct feed *feed, const char *path);
/* The first feed that wants the path, or NULL. */
struct feed *feed_wanting(struct tracker *tracker, const char *path);
/* On what grounds, if any, the source takes the file at `path`. */
bool feed_claims(const struct feed *feed, const char *path, enum claim *claim);
/* Whether `path` is a rotated name of one of the source's files at or below `live`. */
bool feed_has_generation(const struct feed *feed, const char *path, const char *live);
/* Of a file that `feed` claims: the first source with as good a claim has it, whichever walk came first. A
 * rotated name goes with its live name. */
struct feed *feed_owning(struct tracker *tracker, struct feed *feed, const char *path, enum claim *claim);

/* The rate limit: how much to read at once, when the next read may be, and the cost of one. */
size_t feed_read_size(const struct feed *feed);
int64_t feed_free_at(const struct feed *feed);
void feed_charge(struct feed *feed, int64_t now, uint64_t bytes);

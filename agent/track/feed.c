#include "agent/track/feed.h"

#include "agent/find/glob.h"
#include "agent/find/lineage.h"
#include "agent/read/window.h"
#include "agent/track/olddirs.h"
#include "agent/track/state.h"

/* Under a rate limit, a read is worth this much time, and the source may run this far ahead. */
#define RATE_SLICE 250

struct feed *feed_named(struct tracker *tracker, const char *name)
{
    struct feed *feed = map_get(&tracker->feeds, span_of(name));
    if (!feed) {
        feed = xmalloc(sizeof *feed);
        *feed = (struct feed){.row.kind = ROW_FEED, .name = xstrdup(name)};
        map_put(&tracker->feeds, span_of(name), feed);
    }
    return feed;
}

static struct route *route_to(struct tracker *tracker, const char *name)
{
    struct route *route = map_get(&tracker->routes, span_of(name));
    if (!route) {
        route = xcalloc(1, sizeof *route);
        route->topic = map_put(&tracker->routes, span_of(name), route)->key;
    }
    return route;
}

/* A new source that takes over the files of one that has left is that source renamed: a new first start
 * would skip what was written or rotated in between. */
static void adopt_streams(struct tracker *tracker)
{
    STREAMS_FOREACH (stream, tracker) {
        struct feed *feed = stream->feed->source ? NULL : feed_wanting(tracker, stream->path);
        if (!feed)
            continue;
        if (!feed->row.id) {
            feed->since_ns = stream->feed->since_ns;
            state_touch(tracker, &feed->row);
        }
        stream->feed = feed;
        state_touch(tracker, &stream->row);
    }
}

void feeds_configure(struct tracker *tracker)
{
    MAP_FOREACH (entry, &tracker->feeds)
        ((struct feed *)entry->value)->source = NULL;
    VEC_FOREACH (source, &tracker->config->sources) {
        struct feed *feed = feed_named(tracker, source->name);
        feed->source = source;
        feed->route = route_to(tracker, source->topic);
        feed->rate_clear_at = 0;
    }
    olddirs_refresh(tracker);
    adopt_streams(tracker);
    VEC_FOREACH (source, &tracker->config->sources) {
        struct feed *feed = feed_named(tracker, source->name);
        if (feed->row.id)
            continue;
        feed->is_first_start = !tracker->state_was_lost;
        feed->since_ns =
            tracker->state_was_lost && tracker->first_start_ns ? tracker->first_start_ns : clock_wall_ns();
        state_touch(tracker, &feed->row);
    }
    tracker->state_was_lost = false;
}

static void feed_free(void *feed)
{
    link_remove(&((struct feed *)feed)->row.unsaved);
    olddirs_clear(feed);
    free(((struct feed *)feed)->name);
    free(feed);
}

void feeds_free_all(struct tracker *tracker)
{
    map_clear(&tracker->feeds, feed_free);
    map_clear(&tracker->routes, free);
}

/* Whether the source takes a file at or below `live` that was rotated to `name` in `folder`. */
static bool claims_earlier_name(const struct feed *feed, struct span folder, const char *name,
                                const char *live, enum claim *claim)
{
    AUTO_BUF earlier = {0};
    for (struct lineage lineage = lineage_of(name); lineage_next(&lineage);) {
        if (!lineage.certain && !lineage.compressed)
            continue;
        earlier.len = 0;
        buf_add(&earlier, folder);
        buf_add_char(&earlier, '/');
        buf_add(&earlier, span_of(lineage.name));
        *claim = lineage.certain ? CLAIM_SIBLING : CLAIM_HEIR_ONLY;
        const char *elsewhere = olddirs_live_path(feed, buf_text(&earlier));
        if (elsewhere ? path_is_within(elsewhere, live)
                      : source_selects(feed->source, earlier.data) & GLOB_WANTED &&
                            path_is_within(earlier.data, live))
            return true;
    }
    return false;
}

static bool claims_as_rotated(const struct feed *feed, const char *path, const char *live, enum claim *claim)
{
    struct span folder = path_folder(path);
    if (claims_earlier_name(feed, folder, path_name(path), live, claim))
        return true;
    const char *slash = memrchr(folder.data, '/', folder.len);
    return slash && looks_like_olddir(span_between(slash + 1, folder.data + folder.len)) &&
           claims_earlier_name(feed, span_between(path, slash), path_name(path), live, claim);
}

bool feed_has_generation(const struct feed *feed, const char *path, const char *live)
{
    enum claim claim;
    return feed->source && claims_as_rotated(feed, path, live, &claim);
}

bool feed_claims(const struct feed *feed, const char *path, enum claim *claim)
{
    *claim = CLAIM_MATCHED;
    return feed->source &&
           (source_selects(feed->source, path) & GLOB_WANTED || claims_as_rotated(feed, path, "/", claim));
}

struct feed *feed_owning(struct tracker *tracker, struct feed *feed, const char *path, enum claim *claim)
{
    for (const struct source *source = tracker->config->sources.items; source < feed->source; source++) {
        struct feed *earlier = feed_named(tracker, source->name);
        enum claim its_claim;
        if (feed_claims(earlier, path, &its_claim) &&
            (its_claim <= *claim || (its_claim == CLAIM_SIBLING && feed_has_generation(feed, path, "/")))) {
            *claim = MIN(*claim, its_claim);
            return earlier;
        }
    }
    return feed;
}

struct feed *feed_wanting(struct tracker *tracker, const char *path)
{
    VEC_FOREACH (source, &tracker->config->sources)
        if (feed_wants(feed_named(tracker, source->name), path))
            return feed_named(tracker, source->name);
    return NULL;
}

bool feed_wants(const struct feed *feed, const char *path)
{
    enum claim claim;
    return feed_claims(feed, path, &claim);
}

size_t feed_read_size(const struct feed *feed)
{
    int64_t slice = feed->source->rate_limit / (SECONDS / RATE_SLICE);
    return feed->source->rate_limit ? (size_t)MIN(MAX(slice, 2 * HOLE_MIN), BLOCK_TEXT_TARGET)
                                    : BLOCK_TEXT_TARGET;
}

int64_t feed_free_at(const struct feed *feed)
{
    return (int64_t)feed->rate_clear_at - RATE_SLICE;
}

void feed_charge(struct feed *feed, int64_t now, uint64_t bytes)
{
    if (feed->source->rate_limit)
        feed->rate_clear_at = MAX(feed->rate_clear_at, (double)now) +
                              (double)bytes * SECONDS / (double)feed->source->rate_limit;
}

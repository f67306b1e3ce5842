#include "agent/track/feed.h"

#include "agent/find/glob.h"
#include "agent/find/lineage.h"
#include "agent/read/window.h"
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

static struct topic *topic_named(struct tracker *tracker, const char *name)
{
    struct topic *topic = map_get(&tracker->topics, span_of(name));
    if (!topic) {
        topic = xcalloc(1, sizeof *topic);
        topic->name = map_put(&tracker->topics, span_of(name), topic)->key;
    }
    return topic;
}

void feeds_configure(struct tracker *tracker)
{
    MAP_FOREACH (entry, &tracker->feeds)
        ((struct feed *)entry->value)->source = NULL;
    VEC_FOREACH (source, &tracker->config->sources) {
        struct feed *feed = feed_named(tracker, source->name);
        feed->source = source;
        feed->topic = topic_named(tracker, source->topic);
        feed->rate_clear_at = 0;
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
    free(((struct feed *)feed)->name);
    free(feed);
}

void feeds_free_all(struct tracker *tracker)
{
    map_clear(&tracker->feeds, feed_free);
    map_clear(&tracker->topics, free);
}

bool feed_claims(const struct feed *feed, const char *path, enum claim *claim)
{
    if (!feed->source)
        return false;
    *claim = CLAIM_MATCHED;
    if (source_selects(feed->source, path) & GLOB_WANTED)
        return true;
    AUTO_BUF earlier = {0};
    for (struct lineage lineage = lineage_of(path_name(path)); lineage_next(&lineage);) {
        earlier.len = 0;
        buf_add(&earlier, span_between(path, path_name(path)));
        buf_add(&earlier, span_of(lineage.name));
        *claim = lineage.certain ? CLAIM_SIBLING : CLAIM_HEIR_ONLY;
        if ((lineage.certain || lineage.compressed) &&
            (source_selects(feed->source, buf_text(&earlier)) & GLOB_WANTED))
            return true;
    }
    return false;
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

#include "agent/track/olddirs.h"

#include "agent/find/glob.h"
#include "agent/find/logrotate.h"
#include "agent/track/feed.h"

#include <glob.h>

/* Logs of other sources, or of none, may share an olddir. So it counts only for files that are known. */
struct put_aside {
    bool is_current;
    char live_path[];
};

struct refresh {
    struct tracker *tracker;
    olddir_rules rules; /* those that can matter */
    struct map live_paths;
    bool has_learnt;
};

void olddirs_clear(struct feed *feed)
{
    map_clear(&feed->olddirs, NULL);
    map_clear(&feed->put_aside, free);
}

const char *olddirs_live_path(const struct feed *feed, const char *path)
{
    const struct put_aside *known = map_get(&feed->put_aside, span_of(path));
    return known ? known->live_path : NULL;
}

static struct feed *first_selecting(struct tracker *tracker, const char *path, unsigned how)
{
    VEC_FOREACH (source, &tracker->config->sources)
        if (source_selects(source, path) & how)
            return feed_named(tracker, source->name);
    return NULL;
}

/* logrotate leaves ".." to the kernel, which goes up from where a link leads. Not so for a user's link. */
static char *path_in_olddir(const char *live_path, const char *olddir)
{
    AUTO_FREE char *folder = xasprintf("%.*s", SPAN_ARG(path_folder(*olddir == '/' ? "" : live_path)));
    AUTO_FREE char *real = NULL;
    struct reach reach = {0};
    struct file_stat stat;
    bool is_resolved =
        strstr(olddir, "..") && resolve_path("/", folder, &reach, &real, &stat) == 0 && !reach.user;
    AUTO_FREE char *path = xasprintf("%s/%s/%s", is_resolved ? real : folder, olddir, path_name(live_path));
    return path_clean(path);
}

static void add_live_path(struct refresh *refresh, const char *live_path, const struct olddir_rule *rule)
{
    struct feed *feed = first_selecting(refresh->tracker, live_path, GLOB_WANTED);
    if (!feed)
        return;
    AUTO_FREE char *path = path_in_olddir(live_path, rule->olddir);
    struct put_aside *known = map_get(&feed->put_aside, span_of(path));
    if (!known) {
        known = xmalloc(sizeof *known + strlen(live_path) + 1);
        memcpy(known->live_path, live_path, strlen(live_path) + 1);
        map_put(&feed->put_aside, span_of(path), known);
        refresh->has_learnt = true;
    }
    known->is_current = true;
    map_put(&refresh->live_paths, span_of(live_path), feed);
}

static void add_rule(struct refresh *refresh, const struct olddir_rule *rule)
{
    AUTO_FREE char *root = glob_root(rule->pattern);
    if (!first_selecting(refresh->tracker, root, GLOB_WANTED | GLOB_LEADS_ON))
        return;
    VEC_PUSH(&refresh->rules, *rule);
    glob_t found = {0};
    glob(rule->pattern, GLOB_NOSORT | GLOB_NOMAGIC, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_live_path(refresh, found.gl_pathv[i], rule);
    globfree(&found);
}

/* Rotation need not leave a file at the live path. */
static void add_vacant_paths(struct refresh *refresh)
{
    STREAMS_FOREACH (stream, refresh->tracker) {
        if ((stream->file && !stream->last_path) || map_get(&refresh->live_paths, span_of(stream->path)))
            continue;
        VEC_FOREACH (rule, &refresh->rules)
            if (glob_match(rule->pattern, stream->path) & GLOB_WANTED)
                add_live_path(refresh, stream->path, rule);
    }
}

static void sweep(struct feed *feed)
{
    map_clear(&feed->olddirs, NULL);
    MAP_FOREACH (entry, &feed->put_aside) {
        struct put_aside *known = entry->value;
        if (known->is_current) {
            map_put(&feed->olddirs, path_folder(entry->key), feed);
            known->is_current = false;
        } else {
            free(map_remove(&feed->put_aside, map_entry_key(entry)));
        }
    }
}

bool olddirs_refresh(struct tracker *tracker)
{
    CLEANUP(olddir_rules_free) olddir_rules rules = logrotate_read(tracker->config->logrotate_config);
    struct refresh refresh = {.tracker = tracker};
    VEC_FOREACH (rule, &rules)
        add_rule(&refresh, rule);
    if (refresh.rules.count)
        add_vacant_paths(&refresh);
    MAP_FOREACH (entry, &tracker->feeds)
        sweep(entry->value);
    VEC_FREE(&refresh.rules);
    map_clear(&refresh.live_paths, NULL);
    tracker->has_orphans_to_place = false;
    tracker->olddirs_read_at = tracker->now;
    return refresh.has_learnt;
}

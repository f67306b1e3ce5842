#include "agent/track/olddirs.h"

#include "agent/find/glob.h"
#include "agent/find/logrotate.h"

#include <glob.h>

static void patterns_free(void *object)
{
    olddir_patterns *patterns = object;
    VEC_FOREACH (pattern, patterns)
        free(*pattern);
    VEC_FREE(patterns);
    free(patterns);
}

void olddirs_clear(struct feed *feed)
{
    map_clear(&feed->olddirs, patterns_free);
}

/* A pattern's own last name stands for the files that it takes. */
static bool may_take_files_in(const struct source *source, const char *folder)
{
    VEC_FOREACH (pattern, &source->paths) {
        AUTO_FREE char *probe = path_join(folder, path_name(*pattern));
        if (glob_match(*pattern, probe) & GLOB_WANTED)
            return true;
    }
    return false;
}

/* logrotate leaves ".." to the kernel, which goes up from where a link leads. */
static char *olddir_of(const char *folder, const char *olddir)
{
    AUTO_FREE char *real = strstr(olddir, "..") ? realpath(folder, NULL) : NULL;
    AUTO_FREE char *path = path_join(*olddir == '/' ? "" : real ? real : folder, olddir);
    return path_clean(path);
}

static void add_folder(struct feed *feed, const char *folder, const struct olddir_rule *rule)
{
    AUTO_FREE char *olddir = olddir_of(folder, rule->olddir);
    olddir_patterns *patterns = map_get(&feed->olddirs, span_of(olddir));
    if (!patterns) {
        patterns = xcalloc(1, sizeof *patterns);
        map_put(&feed->olddirs, span_of(olddir), patterns);
    }
    VEC_PUSH(patterns, path_join(folder, path_name(rule->pattern)));
}

static void add_rule(struct feed *feed, const struct olddir_rule *rule)
{
    AUTO_FREE char *folders = xasprintf("%.*s/", SPAN_ARG(path_folder(rule->pattern)));
    AUTO_FREE char *root = glob_root(folders);
    if (!source_selects(feed->source, root))
        return;
    glob_t found = {0};
    glob(folders, GLOB_NOCHECK, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *folder = path_clean(found.gl_pathv[i]);
        if (may_take_files_in(feed->source, folder))
            add_folder(feed, folder, rule);
    }
    globfree(&found);
}

void olddirs_refresh(struct tracker *tracker)
{
    CLEANUP(olddir_rules_free) olddir_rules rules = logrotate_read(tracker->config->logrotate_config);
    MAP_FOREACH (entry, &tracker->feeds) {
        struct feed *feed = entry->value;
        olddirs_clear(feed);
        for (size_t i = 0; feed->source && i < rules.count; i++)
            add_rule(feed, &rules.items[i]);
    }
}

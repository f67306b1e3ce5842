#include "agent/find/glob.h"

#include <fnmatch.h>
#include <limits.h>

#define WILDCARDS "*?["

/* Takes the next name off a path, passing over slashes and "."; empty at the end. */
static struct span next_name(const char **path)
{
    struct span name;
    do {
        *path += strspn(*path, "/");
        name = (struct span){*path, strcspn(*path, "/")};
        *path += name.len;
    } while (span_equal(name, SPAN(".")));
    return name;
}

static bool has_wildcard(struct span name)
{
    return strcspn(name.data, WILDCARDS) < name.len;
}

static bool name_matches(struct span pattern, struct span name)
{
    if (span_equal(pattern, name))
        return true;
    if (!has_wildcard(pattern) || pattern.len > NAME_MAX || name.len > NAME_MAX)
        return false;
    char pattern_text[NAME_MAX + 1];
    char name_text[NAME_MAX + 1];
    *(char *)mempcpy(pattern_text, pattern.data, pattern.len) = '\0';
    *(char *)mempcpy(name_text, name.data, name.len) = '\0';
    return fnmatch(pattern_text, name_text, 0) == 0;
}

static unsigned match_names(const char *pattern, const char *path, bool takes_all_below)
{
    for (;;) {
        struct span wanted = next_name(&pattern);
        if (span_equal(wanted, SPAN("**"))) {
            unsigned result = GLOB_LEADS_ON | match_names(pattern, path, takes_all_below);
            while (!(result & GLOB_WANTED) && next_name(&path).len)
                result |= match_names(pattern, path, takes_all_below);
            return result;
        }
        struct span name = next_name(&path);
        if (!wanted.len)
            return takes_all_below ? GLOB_WANTED | GLOB_LEADS_ON : name.len ? 0 : GLOB_WANTED;
        if (!name.len)
            return GLOB_LEADS_ON;
        if (!name_matches(wanted, name))
            return 0;
    }
}

unsigned glob_match(const char *pattern, const char *path)
{
    const char *slash = strrchr(pattern, '/');
    return match_names(pattern, path, !strpbrk(slash ? slash : pattern, WILDCARDS));
}

size_t glob_root_len(const char *pattern)
{
    size_t len = strcspn(pattern, WILDCARDS);
    while (len && pattern[len] && pattern[len] != '/')
        len--;
    while (len && pattern[len - 1] == '/')
        len--;
    return len;
}

static const char *below_root(const char *pattern, const char *path)
{
    for (;;) {
        struct span wanted = next_name(&pattern);
        if (!wanted.len || has_wildcard(wanted))
            return path;
        next_name(&path);
    }
}

static bool is_excluded(const char *exclude, const char *pattern, const char *path)
{
    if (*exclude == '/')
        return glob_match(exclude, path) & GLOB_WANTED;
    if (strchr(exclude, '/')) {
        AUTO_FREE char *anywhere = xasprintf("/**/%s", exclude);
        return glob_match(anywhere, path) & GLOB_WANTED;
    }
    const char *rest = below_root(pattern, path);
    for (struct span name; (name = next_name(&rest)).len;)
        if (name_matches(span_of(exclude), name))
            return true;
    return false;
}

unsigned glob_select(const struct conf_list *patterns, const struct conf_list *excludes, const char *path)
{
    unsigned selected = 0;
    VEC_FOREACH (pattern, patterns) {
        unsigned result = glob_match(*pattern, path);
        VEC_FOREACH (exclude, excludes)
            if (result && is_excluded(*exclude, *pattern, path))
                result = 0;
        selected |= result;
    }
    return selected;
}

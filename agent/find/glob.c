#include "agent/find/glob.h"

#include <fnmatch.h>
#include <limits.h>
#include <locale.h>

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

/* `?` and `[]` stand for a character, which in the C locale is one byte. */
static bool matches_as_utf8(const char *pattern, const char *name)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    bool matches = fnmatch(pattern, name, 0) == 0;
    uselocale(before);
    return matches;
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
    return fnmatch(pattern_text, name_text, 0) == 0 ||
           (strpbrk(pattern_text, "?[") && matches_as_utf8(pattern_text, name_text));
}

static unsigned match_names(const char *pattern, const char *path, bool takes_all_below)
{
    /* Only the latest `**` is ever tried again, so time grows with the product of the two lengths. */
    const char *after_stars = NULL;
    const char *path_at_stars = NULL;
    for (;;) {
        struct span wanted = next_name(&pattern);
        if (span_equal(wanted, SPAN("**"))) {
            after_stars = pattern;
            path_at_stars = path;
            continue;
        }
        struct span name = next_name(&path);
        if (!wanted.len && (takes_all_below || !name.len))
            return takes_all_below || after_stars ? GLOB_WANTED | GLOB_LEADS_ON : GLOB_WANTED;
        if (!name.len)
            return GLOB_LEADS_ON;
        if (name_matches(wanted, name))
            continue;
        if (!after_stars)
            return 0;
        next_name(&path_at_stars);
        pattern = after_stars;
        path = path_at_stars;
    }
}

unsigned glob_match(const char *pattern, const char *path)
{
    const char *slash = strrchr(pattern, '/');
    return match_names(pattern, path, !strpbrk(slash ? slash : pattern, WILDCARDS));
}

char *glob_root(const char *pattern)
{
    AUTO_BUF root = {0};
    for (struct span name; (name = next_name(&pattern)).len && !has_wildcard(name);) {
        buf_add_char(&root, '/');
        buf_add(&root, name);
    }
    return xstrdup(buf_text(&root));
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

#include "agent/find/links.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define LINKS_MAX 40
#define SEVERAL_USERS ((uid_t)-1)

void reach_enter(struct reach *reach, const struct file_stat *folder)
{
    if (reach->user && folder->owner != reach->user && !(folder->mode & S_IXOTH))
        reach->through_private_folder = true;
}

bool reach_allows(struct reach reach, const struct file_stat *file)
{
    return !reach.user || file->owner == reach.user ||
           (!reach.through_private_folder && (file->mode & S_IROTH));
}

struct walk {
    struct buf done; /* the real path so far; empty for the root */
    struct buf rest;
    size_t at;
    unsigned links;
};

static void walk_free(struct walk *walk)
{
    buf_free(&walk->done);
    buf_free(&walk->rest);
}

static void step_up(struct walk *walk)
{
    walk->done.len = path_folder(buf_text(&walk->done)).len;
}

static int enter_link(struct walk *walk, uid_t owner, struct reach *reach)
{
    if (++walk->links > LINKS_MAX)
        return -ELOOP;
    struct buf rest = {0};
    ssize_t len = readlink(buf_text(&walk->done), buf_reserve(&rest, PATH_MAX), PATH_MAX);
    if (len <= 0) {
        buf_free(&rest);
        return -ENOENT;
    }
    if (owner != 0 && owner != geteuid())
        reach->user = !reach->user || reach->user == owner ? owner : SEVERAL_USERS;
    rest.len = (size_t)len;
    buf_add(&rest, span_after(buf_span(&walk->rest), walk->at));
    step_up(walk);
    if (rest.data[0] == '/')
        walk->done.len = 0;
    buf_free(&walk->rest);
    walk->rest = rest;
    walk->at = 0;
    return 0;
}

static struct span take_name(struct walk *walk)
{
    const char *rest = buf_text(&walk->rest);
    walk->at += strspn(rest + walk->at, "/");
    struct span name = {rest + walk->at, strcspn(rest + walk->at, "/")};
    walk->at += name.len;
    return name;
}

static int step_into(struct walk *walk, struct span name, struct reach *reach)
{
    buf_add_char(&walk->done, '/');
    buf_add(&walk->done, name);
    struct file_stat stat;
    int result = stat_at(AT_FDCWD, buf_text(&walk->done), false, &stat);
    if (result < 0)
        return result == -ENOENT && walk->at == walk->rest.len ? 0 : result;
    if (S_ISDIR(stat.mode))
        reach_enter(reach, &stat);
    return S_ISLNK(stat.mode) ? enter_link(walk, stat.owner, reach) : 0;
}

int resolve_path(const char *from, const char *rest, struct reach *reach, char **real, struct file_stat *stat)
{
    CLEANUP(walk_free) struct walk walk = {0};
    buf_add(&walk.done, span_of(strcmp(from, "/") == 0 ? "" : from));
    buf_add(&walk.rest, span_of(rest));
    for (struct span name; (name = take_name(&walk)).len;) {
        int result = 0;
        if (span_equal(name, SPAN("..")))
            step_up(&walk);
        else if (!span_equal(name, SPAN(".")))
            result = step_into(&walk, name, reach);
        if (result < 0)
            return result;
    }
    *real = xstrdup(walk.done.len ? buf_text(&walk.done) : "/");
    if (stat_at(AT_FDCWD, *real, false, stat) < 0)
        *stat = (struct file_stat){0};
    return 0;
}

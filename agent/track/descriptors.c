#include "agent/track/descriptors.h"

#include "agent/track/schedule.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#define KEPT_BACK 128
#define OPEN_MAX_EVER 65536
#define EVICTION_CHOICES 16
#define INFLATERS_MAX 4

size_t descriptors_allowed(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {MIN(limit.rlim_max, OPEN_MAX_EVER), limit.rlim_max};
    if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    size_t all = MIN(limit.rlim_cur, OPEN_MAX_EVER);
    return all - MIN(KEPT_BACK, all * 3 / 4);
}

bool descriptors_are_spare(const struct tracker *tracker)
{
    return tracker_follows(tracker) && tracker->files.count <= tracker->open_max;
}

void descriptor_rest(struct tracker *tracker, struct file *file)
{
    content_rest(&file->content);
    if (file->inflating)
        tracker->inflating--;
    file->inflating = false;
    struct file *next = LIST_HEAD_OF(&tracker->waiting_to_inflate, struct file, queue);
    if (next && next != file && tracker->inflating < INFLATERS_MAX) {
        link_remove(&next->queue);
        next->inflating = true;
        tracker->inflating++;
        schedule_file(tracker, next, tracker->now);
    }
}

bool descriptor_take_inflater(struct tracker *tracker, struct file *file)
{
    if (!file->inflating && tracker->inflating < INFLATERS_MAX) {
        file->inflating = true;
        tracker->inflating++;
    }
    if (!file->inflating && !link_is_listed(&file->queue))
        list_append(&tracker->waiting_to_inflate, &file->queue);
    return file->inflating;
}

void descriptor_close(struct tracker *tracker, struct file *file)
{
    descriptor_rest(tracker, file);
    if (file->content.fd < 0)
        return;
    close(file->content.fd);
    file->content.fd = -1;
    file->verified &= file->content.compressed;
    link_remove(&file->open);
    tracker->open_count--;
}

/* Closes a file that can be opened again, one with nothing left to read if there is one at hand. */
static bool evict(struct tracker *tracker)
{
    struct file *choice = NULL;
    int choices = 0;
    LIST_FOREACH (file, &tracker->open_files, struct file, open) {
        bool is_idle = (file->drained || !file->stream) && !file->heap_place;
        if (is_idle || !choice || (choice->inflating && !file->inflating))
            choice = file;
        if (is_idle || ++choices == EVICTION_CHOICES)
            break;
    }
    if (!choice)
        return false;
    if (choice->inflating)
        schedule_file(tracker, choice, tracker->now);
    descriptor_close(tracker, choice);
    return true;
}

/* The path had no links in it when it was vetted. If it has now, the file may be one that is not ours. */
static bool is_the_file_vetted(int fd, const struct file *file, const struct file_stat *stat)
{
    if (stat->device != file->stat.device || !identity_equal(stat->identity, file->stat.identity))
        return false;
    AUTO_FREE char *path = path_of_descriptor(fd);
    return !path || span_equal(path_folder(path), path_folder(file->path));
}

static int open_file(struct tracker *tracker, struct file *file, struct file_stat *stat)
{
    if (tracker->open_count >= tracker->open_max && !evict(tracker))
        return -EMFILE;
    int fd = open(file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        int error = errno;
        if (error == EMFILE || error == ENFILE)
            evict(tracker);
        return error == ELOOP || error == ENOTDIR || error == ENXIO ? -ENOENT : -error;
    }
    int result = stat_at(fd, "", false, stat);
    if (result == 0 && !is_the_file_vetted(fd, file, stat))
        result = -ENOENT;
    if (result < 0) {
        close(fd);
        return result;
    }
    file->content.fd = fd;
    tracker->open_count++;
    return 0;
}

int descriptor_stat(struct tracker *tracker, struct file *file, struct file_stat *stat)
{
    bool is_remote = file->folder && file->folder->polled;
    int result = file->content.fd < 0 ? open_file(tracker, file, stat)
                                      : stat_at(file->content.fd, "", is_remote, stat);
    if (file->content.fd >= 0 && !file->deleted)
        list_append(&tracker->open_files, &file->open);
    return result;
}

enum writers descriptor_writers(const struct file *file)
{
    /* The kernel refuses a read lease while any writer has the file open. It takes ownership or CAP_LEASE. */
    if (file->deleted_remotely || file->stat.links)
        return WRITERS_UNKNOWN;
    if (fcntl(file->content.fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(file->content.fd, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}

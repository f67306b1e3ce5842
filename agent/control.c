#include "agent/control.h"

#include "common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* The agent stands still while it answers, so a caller that stalls is dropped. */
#define SERVE_TIMEOUT_SECONDS 1
#define ASK_TIMEOUT_SECONDS 30

static void set_timeout(int fd, time_t seconds)
{
    struct timeval timeout = {.tv_sec = seconds};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

static int start_listening(int fd, const struct sockaddr_un *address)
{
    unlink(address->sun_path);
    return fchmod(fd, 0600) < 0 || bind(fd, address, sizeof *address) < 0 ? -1 : listen(fd, SOMAXCONN);
}

/* Returns a descriptor or a negative errno. */
static int open_socket(const char *state_dir, bool listens)
{
    /* Named through the directory's descriptor, for a socket's path may have only 107 bytes. */
    int directory = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -errno;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control", directory);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (listens ? SOCK_NONBLOCK : 0), 0);
    int result =
        fd < 0 || (listens ? start_listening(fd, &address) : connect(fd, &address, sizeof address)) < 0
            ? -errno
            : fd;
    if (result < 0 && fd >= 0)
        close(fd);
    close(directory);
    return result;
}

int control_listen(const char *state_dir)
{
    int fd = open_socket(state_dir, true);
    if (fd < 0)
        log_warn("cannot listen on %s/control: %s; `status` will show only what is stored", state_dir,
                 strerror(-fd));
    return MAX(fd, -1);
}

void control_serve(int listen_fd, void (*answer)(void *, enum control_request, struct buf *), void *context)
{
    int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    set_timeout(fd, SERVE_TIMEOUT_SECONDS);
    char request;
    AUTO_BUF text = {0};
    if (read(fd, &request, 1) == 1) {
        answer(context, (enum control_request)request, &text);
        /* The NUL tells a whole answer from one that was cut short. */
        send(fd, buf_text(&text), text.len + 1, MSG_NOSIGNAL);
    }
    close(fd);
}

int control_ask(const char *state_dir, enum control_request request, struct buf *answer)
{
    int fd = open_socket(state_dir, false);
    if (fd < 0)
        return fd == -ENOENT || fd == -ECONNREFUSED ? -ESRCH : fd;
    set_timeout(fd, ASK_TIMEOUT_SECONDS);
    AUTO_BUF text = {0};
    ssize_t got = write(fd, &(char){(char)request}, 1);
    while (got > 0 && (got = read(fd, buf_reserve(&text, 64 * KIB), 64 * KIB)) > 0)
        text.len += (size_t)got;
    close(fd);
    if (!span_ends_with(buf_span(&text), (struct span){"", 1}))
        return -ETIMEDOUT;
    if (answer)
        buf_add(answer, (struct span){text.data, text.len - 1});
    return 0;
}

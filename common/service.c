#include "common/service.h"

#include "common/clock.h"

#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <time.h>
#include <unistd.h>

int service_catch_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    assert(fd >= 0);
    return fd;
}

struct service_requests service_read_signals(int signal_fd)
{
    struct service_requests requests = {0};
    struct signalfd_siginfo info;
    while (read(signal_fd, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGHUP)
            requests.reload = true;
        else
            requests.stop = true;
    }
    return requests;
}

void service_ready(void)
{
    sd_notify(0, "READY=1");
}

void service_reloading(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, (now.tv_sec * NS_PER_SECOND + now.tv_nsec) / 1000);
}

void service_stopping(void)
{
    sd_notify(0, "STOPPING=1");
}

void service_alive(void)
{
    static int64_t fed_at;
    int64_t now = clock_now();
    if (now - fed_at >= SECONDS) {
        sd_notify(0, "WATCHDOG=1");
        fed_at = now;
    }
}

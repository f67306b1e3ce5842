/* Life as a daemon: signals, and what systemd is told. Main thread only. */
#pragma once

#include <stdbool.h>

struct service_requests {
    bool stop;
    bool reload;
};

/* Call before any thread starts. Returns a descriptor that is readable when a signal is waiting. */
int service_catch_signals(void);
struct service_requests service_read_signals(int signal_fd);

void service_ready(void);
/* Follow with service_ready(), whether or not the new config was taken. */
void service_reloading(void);
void service_stopping(void);
/* Feeds the watchdog; call at least every few seconds. Frequent calls are cheap. */
void service_alive(void);

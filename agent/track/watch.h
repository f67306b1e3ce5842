/* inotify. A directory that it cannot serve is polled instead. */
#pragma once

#include "agent/track/types.h"

/* `fd` is the directory, open. Call at each scan: the directory at a path may have changed. */
void watch_add(struct tracker *tracker, struct folder *folder, int fd);
void watch_remove(struct tracker *tracker, struct folder *folder);
void watch_close(struct tracker *tracker);

void watch_read_events(struct tracker *tracker);

/* A socket in the state directory, through which commands ask the running agent. */
#pragma once

#include "common/bytes.h"

enum control_request { CONTROL_STATUS = 't', CONTROL_STATUS_JSON = 'j', CONTROL_SAVE = 's' };

/* The caller must hold the state's lock. Returns -1 after a warning. */
int control_listen(const char *state_dir);

/* Answers one caller. */
void control_serve(int listen_fd,
                   void (*answer)(void *context, enum control_request request, struct buf *answer),
                   void *context);

/* Returns 0, -ESRCH if no agent is running, or another negative errno. `answer` may be NULL. */
int control_ask(const char *state_dir, enum control_request request, struct buf *answer);

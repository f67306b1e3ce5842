/* `logonce-agent status`: from the running agent, or from its state and the files. */
#pragma once

#include "agent/track/tracker.h"
#include "common/cli.h"

#include <sys/types.h>

extern const struct cli_command status_command;

/* `pid` is 0 for an agent that is stopped. */
void status_write(const struct tracker *tracker, pid_t pid, struct span trouble, bool as_json,
                  struct buf *out);

/* What a start would find: a tracker that has looked at every file, and changed nothing. It silences the
 * log's notices. Returns NULL after logging why. */
struct tracker *survey_files(const struct agent_config *config);

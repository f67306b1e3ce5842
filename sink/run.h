/* The commands that index: the sink itself and `replay`; and `dead-letters`, which lists what they gave up
 * on. */
#pragma once

#include "common/cli.h"

#include <stdint.h>

extern const struct cli_command run_command, replay_command, dead_letters_command;

/* Reads an option such as --since, a duration or a time, as milliseconds since 1970; 0 if it was not given.
 * On false it has said what is wrong: exit with EXIT_USAGE. */
bool read_moment(const struct cli_args *args, const char *option, int64_t *time_ms);

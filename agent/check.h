#pragma once

#include "common/cli.h"

extern const struct cli_command check_command;

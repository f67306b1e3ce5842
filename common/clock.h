/* Time. Durations and monotonic instants are milliseconds; calendar times are nanoseconds since 1970. */
#pragma once

#include <stdint.h>

#define SECONDS ((int64_t)1000)
#define MINUTES (60 * SECONDS)
#define HOURS (60 * MINUTES)
#define DAYS (24 * HOURS)
#define NS_PER_MS ((int64_t)1000000)
#define NS_PER_SECOND (1000 * NS_PER_MS)
#define NEVER INT64_MAX

/* Monotonic, and it runs on while the machine is suspended. */
int64_t clock_now(void);
int64_t clock_wall_ns(void);

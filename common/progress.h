/* A progress bar on standard error, drawn only on a terminal. One thread.
 *
 *     struct progress bar = {.label = "Shipping"};
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *label;
    const char *unit; /* "records"; NULL for bytes */

    /* Private. */
    int64_t started_at;
    int64_t started_from;
    int64_t drawn_at;
    bool shown;
};

/* Call as often as is handy: it draws at most ten times a second. `total` may change; 0 is unknown. */
void progress_update(struct progress *progress, int64_t done, int64_t total);
/* Wipes the bar. Call it before printing a summary. */
void progress_end(struct progress *progress);

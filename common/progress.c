#include "common/progress.h"

#include "common/clock.h"
#include "common/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DRAW_EVERY 100
#define BAR_WIDTH 20
#define WIPE_LINE "\r\033[K"

static void add_amount(struct buf *line, const struct progress *progress, int64_t amount)
{
    if (progress->unit)
        buf_printf(line, "%" PRId64, amount);
    else
        buf_add_size(line, amount);
}

static void describe(struct buf *line, const struct progress *progress, int64_t done, int64_t total)
{
    buf_printf(line, "%s ", progress->label);
    if (total > 0) {
        double share = MIN(1.0, (double)done / (double)total);
        buf_add_char(line, '[');
        for (int i = 0; i < BAR_WIDTH; i++)
            buf_add_char(line, i < (int)(share * BAR_WIDTH) ? '#' : '.');
        buf_printf(line, "] %3d%%  ", (int)(share * 100));
    }
    add_amount(line, progress, done);
    if (total > 0) {
        buf_add(line, SPAN(" of "));
        add_amount(line, progress, total);
    }
    if (progress->unit)
        buf_printf(line, " %s", progress->unit);
    int64_t elapsed = progress->drawn_at - progress->started_at;
    int64_t gained = done - progress->started_from;
    if (total > done && gained > 0 && elapsed >= SECONDS) {
        double left = (double)elapsed * (double)(total - done) / (double)gained;
        buf_add(line, SPAN(", "));
        buf_add_duration(line, (int64_t)MIN(left, 999.0 * DAYS));
        buf_add(line, SPAN(" left"));
    }
}

void progress_update(struct progress *progress, int64_t done, int64_t total)
{
    int64_t now = clock_now();
    if (!progress->started_at) {
        progress->started_at = now;
        progress->started_from = done;
        progress->shown = isatty(STDERR_FILENO);
    }
    if (!progress->shown || now - progress->drawn_at < DRAW_EVERY)
        return;
    progress->drawn_at = now;
    AUTO_BUF line = {0};
    describe(&line, progress, done, total);
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col)
        line.len = MIN(line.len, window.ws_col - 1U); /* a wrapped line could not be wiped */
    fprintf(stderr, WIPE_LINE "%s", buf_text(&line));
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs(WIPE_LINE, stderr);
    *progress = (struct progress){.label = progress->label, .unit = progress->unit};
}

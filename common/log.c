#include "common/log.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/timestamp.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define SITE_BURST 100
#define SITE_REFILL_EVERY (5 * SECONDS)
#define MESSAGE_MAX 4096

static const char *const level_names[] = {"error", "warn", "info", "debug", NULL};

const struct conf_table log_table = CONF_TABLE(
    struct log_config, NULL,
    {"level", CONF_AT(struct log_config, level, CONF_CHOICE), .choices = level_names, .fallback = "info",
     .help = "How much the program says on standard error."},
    {"format", CONF_AT(struct log_config, format, CONF_CHOICE), .choices = CONF_CHOICES("text", "json"),
     .fallback = "text", .help = "The form of each line."});

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct log_config settings = {.level = LEVEL_INFO};

void log_configure(const struct log_config *config)
{
    pthread_mutex_lock(&lock);
    settings = *config;
    pthread_mutex_unlock(&lock);
}

static bool site_allows(struct log_site *site)
{
    int64_t earned = (clock_now() - site->refilled_at) / SITE_REFILL_EVERY;
    site->refilled_at += earned * SITE_REFILL_EVERY;
    site->spent -= (unsigned)MIN(earned, site->spent);
    if (site->spent == SITE_BURST) {
        site->suppressed++;
        return false;
    }
    site->spent++;
    return true;
}

static void add_time(struct buf *line)
{
    buf_add_timestamp(line, clock_wall_ns() / NS_PER_MS * NS_PER_MS);
}

static void print_line(enum log_level level, struct span message)
{
    AUTO_BUF line = {0};
    if (settings.format == LOG_AS_JSON) {
        buf_add(&line, SPAN("{\"@timestamp\":\""));
        add_time(&line);
        buf_printf(&line, "\",\"log.level\":\"%s\",\"message\":\"", level_names[level]);
        escape_json(&line, message);
        buf_add(&line, SPAN("\"}"));
    } else {
        if (isatty(STDERR_FILENO))
            buf_add(&line, SPAN("\r\033[K")); /* a progress bar may be on this line */
        add_time(&line);
        buf_printf(&line, " %-5s ", level_names[level]);
        escape_terminal(&line, message);
    }
    buf_add_char(&line, '\n');
    fwrite(line.data, 1, line.len, stderr);
}

void log_write(struct log_site *site, enum log_level level, const char *format, ...)
{
    pthread_mutex_lock(&lock);
    if ((int)level <= settings.level && (level == LEVEL_DEBUG || site_allows(site))) {
        AUTO_BUF message = {0};
        va_list args;
        va_start(args, format);
        int len = vsnprintf(buf_reserve(&message, MESSAGE_MAX), MESSAGE_MAX, format, args);
        va_end(args);
        message.len = (size_t)MIN(MAX(len, 0), MESSAGE_MAX - 1);
        if (site->suppressed)
            buf_printf(&message, " (and %u similar messages not shown)", site->suppressed);
        site->suppressed = 0;
        print_line(level, buf_span(&message));
    }
    pthread_mutex_unlock(&lock);
}

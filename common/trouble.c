#include "common/trouble.h"

#include "common/clock.h"
#include "common/log.h"

#include <pthread.h>
#include <stdio.h>

/* A fault often alternates between wordings; after a few, only the reminder is logged. */
#define CAUSES_LOGGED_MAX 3
#define REMIND_EVERY (15 * MINUTES)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void trouble_report(struct trouble *trouble, const char *format, ...)
{
    char cause[sizeof trouble->cause];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);

    int64_t now = clock_now();
    pthread_mutex_lock(&lock);
    bool is_news = strcmp(cause, trouble->cause) != 0 && trouble->causes_logged < CAUSES_LOGGED_MAX;
    if (is_news || now - trouble->logged_at >= REMIND_EVERY) {
        log_error("%s", cause);
        trouble->logged_at = now;
        trouble->causes_logged++;
    }
    if (!trouble->since)
        trouble->since = now;
    memcpy(trouble->cause, cause, sizeof cause);
    pthread_mutex_unlock(&lock);
}

void trouble_note(struct trouble *trouble, const char *cause)
{
    pthread_mutex_lock(&lock);
    trouble->since = !cause ? 0 : trouble->since ? trouble->since : clock_now();
    snprintf(trouble->cause, sizeof trouble->cause, "%s", cause ? cause : "");
    pthread_mutex_unlock(&lock);
}

void trouble_clear(struct trouble *trouble, const char *recovery)
{
    pthread_mutex_lock(&lock);
    if (trouble->since) {
        log_info("%s, after %.1f s", recovery, (double)(clock_now() - trouble->since) / SECONDS);
        *trouble = (struct trouble){0};
    }
    pthread_mutex_unlock(&lock);
}

int64_t trouble_describe(const struct trouble *trouble, struct buf *cause)
{
    pthread_mutex_lock(&lock);
    int64_t lasted = trouble->since ? clock_now() - trouble->since + 1 : 0;
    buf_add(cause, span_of(trouble->cause));
    pthread_mutex_unlock(&lock);
    return lasted;
}

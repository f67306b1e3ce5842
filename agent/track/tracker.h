/* The tracker finds files, knows them, cuts them into blocks and moves checkpoints. It knows nothing of
 * Kafka, and takes the time from its caller, so that a model can drive it. One thread. */
#pragma once

#include "agent/config.h"

enum tracker_mode {
    TRACK_FOLLOW,
    TRACK_ONCE,   /* what exists now */
    TRACK_SURVEY, /* looks at state and files; sends and stores nothing */
    TRACK_RESEND, /* sends what tracker_rewind() chose; stores nothing */
};

struct outlet {
    /* The block lasts until tracker_acknowledge() is given the ticket, which `send` itself must not do. */
    void (*send)(void *context, const char *topic, const struct block *block, void *ticket);
    void *context;
};

struct tally {
    int64_t events; /* acknowledged in this run, as are the bytes */
    int64_t bytes;
    int64_t lost_bytes;
    int64_t files;
    int64_t unreadable;
    int64_t passed_over;
    int64_t behind_bytes;
    int64_t held_bytes;
};

struct tracker;

/* Returns NULL after logging why. `config` must last until it is replaced. */
struct tracker *tracker_open(const struct agent_config *config, enum tracker_mode mode, struct outlet outlet,
                             int64_t now);
/* Saves nothing, so without tracker_save() it is a crash. Accepts NULL. */
void tracker_close(struct tracker *tracker);
void tracker_reconfigure(struct tracker *tracker, const struct agent_config *config);

/* Does a bounded amount of work. Returns when it next has some, if no event or acknowledgement comes. */
int64_t tracker_step(struct tracker *tracker, int64_t now);
/* Step when this is readable. It changes between steps, and may be -1. */
int tracker_fd(const struct tracker *tracker);
/* `context` is the tracker. */
void tracker_acknowledge(void *context, void *ticket);

/* From now on it reads only what would not be there after a restart. */
void tracker_stop(struct tracker *tracker);
/* Whether the first scan is over, and what it found is stored. */
bool tracker_started(const struct tracker *tracker);
/* Whether nothing is left to do; a following tracker finishes only after tracker_stop(). */
bool tracker_finished(const struct tracker *tracker);
/* Stores the checkpoints now. Returns false after logging why it could not. */
bool tracker_save(struct tracker *tracker);

/* In TRACK_RESEND, before the first step: chooses the streams that were shipped under this absolute path,
 * or below it. Returns how many. */
size_t tracker_rewind(struct tracker *tracker, const char *path);

/* Takes time in proportion to the number of files. */
struct tally tracker_tally(const struct tracker *tracker);
/* Returns how long saving has been failing and appends the cause; 0 if all is well. */
int64_t tracker_trouble(const struct tracker *tracker, struct buf *cause);

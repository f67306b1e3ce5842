/* Whether a line belongs to the event before it. */
#pragma once

#include "common/pattern.h"

/* A preset's state fits in this many bits, and is 0 before an event's first line. */
#define RULE_BITS 2

enum preset { PRESET_NONE, PRESET_JAVA, PRESET_PYTHON, PRESET_GO, PRESET_INDENTED };

/* A preset or patterns, never both. */
struct multiline {
    bool on;
    enum preset preset;
    struct pattern *start;
    struct pattern *continuation;
};

/* Neither is asked about an empty line. This one moves `state` past the line. */
bool preset_continues(enum preset preset, unsigned *state, struct span line);
enum match patterns_continue(const struct multiline *multiline, struct matcher *matcher, struct span line);

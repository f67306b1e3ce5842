#include "agent/cut/multiline.h"

#include <ctype.h>

#define STARTS(line, literal) span_starts_with(line, SPAN(literal))

static bool is_indented(struct span line)
{
    return line.data[0] == ' ' || line.data[0] == '\t';
}

/* The dotted name that stands before the line's first colon or is all of it; else the empty span. */
static struct span leading_name(struct span line)
{
    size_t len = 0;
    if (!isdigit((unsigned char)line.data[0]))
        while (len < line.len && (isalnum((unsigned char)line.data[len]) || line.data[len] == '.' ||
                                  line.data[len] == '_' || line.data[len] == '$'))
            len++;
    return (struct span){line.data, len == line.len || line.data[len] == ':' ? len : 0};
}

static bool names_java_exception(struct span line)
{
    struct span name = leading_name(line);
    return memchr(name.data, '.', name.len) &&
           (memmem(name.data, name.len, "Exception", strlen("Exception")) ||
            span_ends_with(name, SPAN("Error")) || span_ends_with(name, SPAN("Throwable")));
}

/* An exception's name follows the logger's line, but after another exception it starts a trace of its own. */
static bool java_continues(unsigned *state, struct span line)
{
    enum { IN_TEXT, IN_TRACE };
    if (is_indented(line)) {
        if (STARTS(span_after(line, 1), "at ") || STARTS(line, "    at "))
            *state = IN_TRACE;
        return true;
    }
    bool in_trace = *state == IN_TRACE;
    *state = IN_TRACE;
    if (STARTS(line, "Caused by: ") || STARTS(line, "Wrapped by: ") || STARTS(line, "Suppressed: "))
        return true;
    if (names_java_exception(line))
        return !in_trace;
    *state = IN_TEXT;
    return false;
}

static bool python_continues(unsigned *state, struct span line)
{
    enum { IN_TEXT, IN_FRAMES, PAST_EXCEPTION };
    unsigned before = *state;
    if (is_indented(line))
        return true;
    *state = IN_TEXT;
    if (STARTS(line, "Traceback (most recent call last):")) {
        *state = IN_FRAMES;
        return before == IN_TEXT;
    }
    if (before == IN_FRAMES && leading_name(line).len) {
        *state = PAST_EXCEPTION;
        return true;
    }
    return STARTS(line, "During handling of the above exception") ||
           STARTS(line, "The above exception was the direct cause") ||
           STARTS(line, "Stack (most recent call last):");
}

/* main.(*Server).handle(0xc000010000, {0x0, 0x0}) */
static bool is_go_call(struct span line)
{
    const char *bracket = memchr(line.data, '(', line.len);
    return bracket && span_ends_with(line, SPAN(")")) &&
           !memchr(line.data, ' ', (size_t)(bracket - line.data));
}

static bool go_continues(unsigned *state, struct span line)
{
    enum { IN_TEXT, IN_TRACE };
    if (is_indented(line))
        return true;
    if (*state == IN_TRACE && (is_go_call(line) || STARTS(line, "[signal ") || STARTS(line, "created by ") ||
                               STARTS(line, "runtime stack:") || STARTS(line, "exit status ") ||
                               (STARTS(line, "...") && span_ends_with(line, SPAN("elided...")))))
        return true;
    bool goroutine = STARTS(line, "goroutine ") && span_ends_with(line, SPAN("]:"));
    *state = goroutine || STARTS(line, "panic: ") || STARTS(line, "fatal error: ") ? IN_TRACE : IN_TEXT;
    return goroutine;
}

bool preset_continues(enum preset preset, unsigned *state, struct span line)
{
    switch (preset) {
    case PRESET_JAVA:
        return java_continues(state, line);
    case PRESET_PYTHON:
        return python_continues(state, line);
    case PRESET_GO:
        return go_continues(state, line);
    default:
        return is_indented(line);
    }
}

enum match patterns_continue(const struct multiline *multiline, struct matcher *matcher, struct span line)
{
    enum match starts = multiline->start ? pattern_match(multiline->start, matcher, line) : MATCH_NONE;
    if (starts != MATCH_NONE)
        return starts == MATCH_FOUND ? MATCH_NONE : MATCH_GAVE_UP;
    return multiline->continuation ? pattern_match(multiline->continuation, matcher, line) : MATCH_FOUND;
}

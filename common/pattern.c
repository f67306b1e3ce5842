/* PCRE2's own match limit starts afresh at each position of the text and leaves out simple repeats, so alone
 * it lets a long line take minutes. It guards only the quick attempt on short text. Other text goes to a
 * second compilation, whose callouts meter every step and every byte passed. */
#include "common/pattern.h"

#include "common/escape.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define QUICK_TEXT_MAX 2048
#define QUICK_MATCH_LIMIT 4096
/* A unit of work is one byte passed. Fair patterns such as \w+@ cost the square of a word's length. */
#define WORK_BASE 16000000
#define WORK_PER_STEP 16
#define WORK_PER_BYTE 500
#define WORK_SQUARED_LEN_MAX 32768
#define STACK_MAX (8 * MIB)

struct compiled {
    pcre2_code *code;
    bool jit;
};

struct program {
    struct compiled quick;
    struct compiled metered;
};

struct pattern {
    struct program by_character;
    struct program by_byte;
    bool anchored;
    bool needs_unicode; /* then by_byte still matches characters, and steps over invalid bytes */
};

struct matcher {
    pcre2_match_data *data;
    const PCRE2_SIZE *groups;
    pcre2_match_context *quick;
    pcre2_match_context *metered;
    pcre2_jit_stack *stack;
    const struct program *program;
    struct span text;
    bool try_quick;
    unsigned groups_set;
    int64_t work_left;
    size_t position;
};

static uint32_t info(const pcre2_code *code, uint32_t what)
{
    uint32_t value = 0;
    pcre2_pattern_info(code, what, &value);
    return value;
}

static bool compile(struct compiled *compiled, const char *text, uint32_t options, struct buf *error)
{
    int cause;
    PCRE2_SIZE position;
    options |= PCRE2_DUPNAMES | PCRE2_NEVER_BACKSLASH_C;
    compiled->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, options, &cause, &position, NULL);
    if (compiled->code) {
        compiled->jit =
            pcre2_jit_compile(compiled->code, PCRE2_JIT_COMPLETE) == 0 && !strstr(text, "(*NO_JIT)");
    } else if (error) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(cause, message, sizeof message);
        buf_printf(error, "%s at character %zu", (const char *)message, (size_t)position);
    }
    return compiled->code != NULL;
}

static bool compile_program(struct program *program, const char *text, uint32_t options, struct buf *error)
{
    return compile(&program->quick, text, options, error) &&
           compile(&program->metered, text, options | PCRE2_AUTO_CALLOUT, error);
}

static void free_program(struct program *program)
{
    pcre2_code_free(program->quick.code);
    pcre2_code_free(program->metered.code);
    *program = (struct program){0};
}

static bool compile_pattern(struct pattern *pattern, const char *text, struct buf *error)
{
    if (!compile_program(&pattern->by_character, text, PCRE2_UTF, error))
        return false;
    if (pattern_group_count(pattern) > PATTERN_GROUPS_MAX) {
        buf_printf(error, "more than %d groups", PATTERN_GROUPS_MAX);
        return false;
    }
    pattern->anchored = info(pattern->by_character.quick.code, PCRE2_INFO_ALLOPTIONS) & PCRE2_ANCHORED;
    if (is_ascii(span_of(text)) && compile_program(&pattern->by_byte, text, PCRE2_NEVER_UTF, NULL))
        return true;
    pattern->needs_unicode = true;
    free_program(&pattern->by_byte);
    return compile_program(&pattern->by_byte, text, PCRE2_UTF | PCRE2_MATCH_INVALID_UTF, error);
}

struct pattern *pattern_compile(const char *text, struct buf *error)
{
    struct pattern *pattern = xcalloc(1, sizeof *pattern);
    if (compile_pattern(pattern, text, error))
        return pattern;
    pattern_free(pattern);
    return NULL;
}

void pattern_free(void *pattern)
{
    if (!pattern)
        return;
    free_program(&((struct pattern *)pattern)->by_character);
    free_program(&((struct pattern *)pattern)->by_byte);
    free(pattern);
}

unsigned pattern_group_count(const struct pattern *pattern)
{
    return info(pattern->by_character.quick.code, PCRE2_INFO_CAPTURECOUNT);
}

const char *pattern_group_name(const struct pattern *pattern, unsigned group)
{
    const pcre2_code *code = pattern->by_character.quick.code;
    PCRE2_SPTR entry = NULL;
    pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, &entry);
    for (uint32_t left = info(code, PCRE2_INFO_NAMECOUNT); left; left--) {
        if ((unsigned)(entry[0] << 8 | entry[1]) == group)
            return (const char *)entry + 2;
        entry += info(code, PCRE2_INFO_NAMEENTRYSIZE);
    }
    return NULL;
}

static int meter(pcre2_callout_block *step, void *context)
{
    struct matcher *matcher = context;
    size_t position = step->current_position;
    matcher->work_left -= WORK_PER_STEP + (position > matcher->position ? position - matcher->position : 0);
    matcher->position = position;
    return matcher->work_left < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

static pcre2_match_context *new_context(pcre2_jit_stack *stack, uint32_t match_limit)
{
    pcre2_match_context *context = allocated(pcre2_match_context_create(NULL));
    pcre2_set_match_limit(context, match_limit);
    pcre2_set_heap_limit(context, STACK_MAX / KIB);
    pcre2_jit_stack_assign(context, NULL, stack);
    return context;
}

struct matcher *matcher_new(void)
{
    struct matcher *matcher = xcalloc(1, sizeof *matcher);
    matcher->data = allocated(pcre2_match_data_create(PATTERN_GROUPS_MAX + 1, NULL));
    matcher->groups = pcre2_get_ovector_pointer(matcher->data);
    matcher->stack = pcre2_jit_stack_create(32 * KIB, STACK_MAX, NULL);
    matcher->quick = new_context(matcher->stack, QUICK_MATCH_LIMIT);
    matcher->metered = new_context(matcher->stack, INT32_MAX);
    pcre2_set_callout(matcher->metered, meter, matcher);
    return matcher;
}

void matcher_free(struct matcher *matcher)
{
    if (!matcher)
        return;
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->quick);
    pcre2_match_context_free(matcher->metered);
    pcre2_jit_stack_free(matcher->stack);
    free(matcher);
}

static enum match run(struct matcher *matcher, const struct compiled *compiled, pcre2_match_context *context,
                      size_t from, uint32_t options)
{
    int result = (compiled->jit ? pcre2_jit_match
                                : pcre2_match)(compiled->code, (PCRE2_SPTR)matcher->text.data,
                                               matcher->text.len, from, options, matcher->data, context);
    matcher->groups_set = (unsigned)MAX(result, 0);
    return result > 0 ? MATCH_FOUND : result == PCRE2_ERROR_NOMATCH ? MATCH_NONE : MATCH_GAVE_UP;
}

static enum match search(struct matcher *matcher, size_t from, uint32_t options)
{
    if (matcher->try_quick) {
        enum match match = run(matcher, &matcher->program->quick, matcher->quick, from, options);
        if (match != MATCH_GAVE_UP)
            return match;
        matcher->try_quick = false;
    }
    matcher->position = from;
    return run(matcher, &matcher->program->metered, matcher->metered, from, options);
}

static void prepare(const struct pattern *pattern, struct matcher *matcher, struct span text)
{
    bool by_character = (pattern->needs_unicode || !is_ascii(text)) && utf8_valid(text);
    matcher->program = by_character ? &pattern->by_character : &pattern->by_byte;
    matcher->text = text.len ? text : SPAN("");
    matcher->try_quick = text.len <= QUICK_TEXT_MAX || pattern->anchored;
    int64_t squared = (int64_t)MIN(text.len, WORK_SQUARED_LEN_MAX);
    matcher->work_left = WORK_BASE + WORK_PER_BYTE * (int64_t)text.len + squared * squared;
}

enum match pattern_match(const struct pattern *pattern, struct matcher *matcher, struct span text)
{
    prepare(pattern, matcher, text);
    return search(matcher, 0, 0);
}

enum match matcher_next(struct matcher *matcher)
{
    return search(matcher, matcher->groups[1], PCRE2_NOTEMPTY);
}

struct span matcher_group(const struct matcher *matcher, unsigned group)
{
    if (group >= matcher->groups_set || matcher->groups[2 * group] == PCRE2_UNSET)
        return (struct span){0};
    size_t start = matcher->groups[2 * group], end = matcher->groups[2 * group + 1];
    return (struct span){matcher->text.data + start, MAX(start, end) - start};
}

size_t pattern_open_match(const struct pattern *pattern, struct matcher *matcher, struct span text)
{
    prepare(pattern, matcher, text);
    /* PCRE2 would check the UTF-8 again for every match. */
    uint32_t options = PCRE2_PARTIAL_HARD | PCRE2_NOTEMPTY |
                       (matcher->program == &pattern->by_character ? PCRE2_NO_UTF_CHECK : 0);
    for (matcher->position = 0;; matcher->position = matcher->groups[1]) {
        int result = pcre2_match(matcher->program->metered.code, (PCRE2_SPTR)matcher->text.data, text.len,
                                 matcher->position, options, matcher->data, matcher->metered);
        if (result < 0)
            return result == PCRE2_ERROR_PARTIAL   ? matcher->groups[0]
                   : result == PCRE2_ERROR_NOMATCH ? text.len
                                                   : 0;
    }
}

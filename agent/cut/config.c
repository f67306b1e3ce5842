#include "agent/cut/config.h"

#include "agent/cut/cutter.h"

/* The runtimes write records of 16 KiB, and a record is not cut below the second size. */
#define CONTAINER_EVENT_MIN (16 * KIB)
#define CONTAINER_RECORD_MAX (512 * KIB)
#define REACH MIB

static struct pattern *compile(struct conf_check *check, const char *key, const char *text)
{
    AUTO_BUF error = {0};
    struct pattern *pattern = pattern_compile(text, &error);
    if (!pattern) {
        conf_refuse(check, key, "the pattern '%s' is not valid: %s", text, buf_text(&error));
        return NULL;
    }
    return conf_own(check, pattern, pattern_free);
}

static bool check_multiline(void *section, struct conf_check *check)
{
    struct multiline_config *config = section;
    if (config->preset && (config->start || config->continuation))
        return conf_refuse(check, "preset", "give a preset or patterns, not both");
    return (!config->start || (config->start_pattern = compile(check, "start", config->start))) &&
           (!config->continuation ||
            (config->continuation_pattern = compile(check, "continuation", config->continuation)));
}

#define AT(member, type) CONF_AT(struct multiline_config, member, type)

const struct conf_table multiline_table = CONF_TABLE(
    struct multiline_config, check_multiline,
    {"preset", AT(preset, CONF_CHOICE), .choices = CONF_CHOICES("none", "java", "python", "go", "indented"),
     .fallback = "none", .shorthand = true, .help = "The kind of stack trace to join."},
    {"start", AT(start, CONF_STRING),
     .help = "A line that matches this pattern starts an event; the others continue one."},
    {"continuation", AT(continuation, CONF_STRING),
     .help = "A line that matches this pattern continues an event; the others start one."},
    {"timeout", AT(timeout, CONF_DURATION), .fallback = "2s", .min = 1,
     .help = "How long the last event of a quiet file waits for more lines."});

static bool compile_list(struct conf_check *check, const char *key, const struct conf_list *texts,
                         struct patterns *patterns)
{
    patterns->items = conf_own(check, xcalloc(texts->count + 1, sizeof(struct pattern *)), free);
    VEC_FOREACH (text, texts)
        if (!(patterns->items[patterns->count++] = compile(check, key, *text)))
            return false;
    return true;
}

static void cutter_free(void *object)
{
    struct cutter *cutter = object;
    for (size_t i = 0; i < CHOICES; i++)
        encoding_close(&cutter->encodings[i]);
    for (struct channel *channel = cutter->channels; channel < cutter->channels + CHANNELS_MAX; channel++) {
        buf_free(&channel->piece.text);
        buf_free(&channel->following.text);
        buf_free(&channel->line.text);
    }
    redactor_free(&cutter->redactor);
    matcher_free(cutter->matcher);
    buf_free(&cutter->decoded);
    buf_free(&cutter->text);
    buf_free(&cutter->table);
    free(cutter);
}

static struct cutter *cutter_new(const struct cut_config *config)
{
    const struct multiline_config *multiline = &config->multiline;
    bool joins_by_patterns = multiline->start || multiline->continuation;
    struct cutter *cutter = xmalloc(sizeof *cutter);
    *cutter = (struct cutter){
        .event_max = (size_t)config->max_event_size,
        .record_max = (size_t)MAX(config->max_event_size, config->container ? CONTAINER_RECORD_MAX : 0),
        .reach = REACH,
        .block_target = BLOCK_TEXT_TARGET,
        .container = config->container,
        .encoding_named = config->encoding != NULL,
        .multiline = {.on = multiline->preset || joins_by_patterns,
                      .preset = multiline->preset,
                      .start = multiline->start_pattern,
                      .continuation = multiline->continuation_pattern},
    };
    if (joins_by_patterns || config->include_lines.count || config->exclude_lines.count ||
        config->redact.count)
        cutter->matcher = matcher_new();
    VEC_FOREACH (text, &config->redact)
        cutter->redactor.looks_behind |= strstr(*text, "(?<=") != NULL;
    return cutter;
}

bool cut_config_check(struct cut_config *config, struct conf_check *check)
{
    struct cutter *cutter = config->cutter = conf_own(check, cutter_new(config), cutter_free);
    if (!encoding_open(&cutter->encodings[AS_CONFIGURED], config->encoding))
        return conf_refuse(check, "encoding", "'%s' is no encoding known here; `iconv -l` lists them",
                           config->encoding);
    if (config->container && config->max_event_size < CONTAINER_EVENT_MIN)
        return conf_refuse(check, "max_event_size", "with container: true it must be at least 16KiB");
    return compile_list(check, "include_lines", &config->include_lines, &cutter->include) &&
           compile_list(check, "exclude_lines", &config->exclude_lines, &cutter->exclude) &&
           compile_list(check, "redact", &config->redact, &cutter->redactor.patterns);
}

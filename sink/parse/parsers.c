/* The `parsers:` config, and the built-in parsers. */
#include "sink/parse/parser.h"

#include <pthread.h>

static const struct {
    const char *name;
    parse_function *parse;
} kinds[] = {{"json", parse_json},     {"logfmt", parse_logfmt},           {"syslog", parse_syslog},
             {"access", parse_access}, {"timestamped", parse_timestamped}, {"pattern", parse_patterns}};

/* Every kind but the last works without a config. */
static struct parser built_in[LENGTH_OF(kinds) - 1];

static void parser_init(struct parser *parser, parse_function *parse, bool with_time_keys)
{
    parser->parse = parse;
    memcpy(parser->fields, known_fields, sizeof known_fields);
    parser->field_count = FIELDS_KNOWN;
    routes_add_defaults(&parser->routes, with_time_keys);
}

static void make_built_in(void)
{
    for (size_t i = 0; i < LENGTH_OF(built_in); i++)
        parser_init(&built_in[i], kinds[i].parse, true);
}

static void parser_free(void *object)
{
    struct parser *parser = object;
    map_clear(&parser->routes, free);
    VEC_FOREACH (captures, &parser->patterns)
        pattern_free(captures->pattern);
    VEC_FREE(&parser->patterns);
    time_rule_free(&parser->time);
    free(parser);
}

const struct parser *parser_find(const parser_list *parsers, struct span name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    for (size_t i = 0; parsers && i < parsers->count; i++)
        if (span_equal(name, span_of(parsers->items[i].name)))
            return parsers->items[i].parser;
    pthread_once(&once, make_built_in);
    for (size_t i = 0; i < LENGTH_OF(built_in); i++)
        if (span_equal(name, span_of(kinds[i].name)))
            return &built_in[i];
    return NULL;
}

void parser_names(const parser_list *parsers, struct buf *out)
{
    for (size_t i = 0; i < LENGTH_OF(built_in); i++)
        buf_printf(out, "%s%s", i ? ", " : "", kinds[i].name);
    for (size_t i = 0; parsers && i < parsers->count; i++)
        if (!parser_find(NULL, span_of(parsers->items[i].name)))
            buf_printf(out, ", %s", parsers->items[i].name);
}

static parse_function *choose_kind(const struct parser_config *config)
{
    const char *kind = config->type ? config->type : config->patterns.count ? "pattern" : config->name;
    for (size_t i = 0; i < LENGTH_OF(kinds); i++)
        if (strcmp(kind, kinds[i].name) == 0)
            return kinds[i].parse;
    return NULL;
}

/* Finds or adds the field. A type of NULL is keyword for a new field. Returns 0 after refusing. */
static unsigned declare_field(struct parser *parser, const char *name, const enum field_type *type,
                              const char *key, struct conf_check *check)
{
    struct span wanted = span_of(name);
    if (!field_name_is_sound(wanted))
        return conf_refuse(check, key, "'%s' cannot name a field", name);
    if (span_starts_with(wanted, SPAN("host.")) || span_starts_with(wanted, SPAN("log.file.")) ||
        span_starts_with(wanted, SPAN("labels.")) || span_equal(wanted, SPAN("labels")))
        return conf_refuse(check, key, "a line may not set '%s'; choose another name with rename", name);
    for (unsigned field = 0; field < parser->field_count; field++) {
        const struct field_spec *spec = &parser->fields[field];
        bool same = strcmp(spec->name, name) == 0;
        if (field_names_clash(wanted, span_of(spec->name)) || (same && field < FIELD_FIRST_PARSED))
            return conf_refuse(check, key,
                               "'%s' collides with the field '%s'; choose another name with rename", name,
                               spec->name);
        if (same && type && *type != spec->type)
            return conf_refuse(check, key, "'%s' is always of type %s", name, field_type_names[spec->type]);
        if (same)
            return field;
    }
    if (parser->field_count == LENGTH_OF(parser->fields))
        return conf_refuse(check, key, "a parser may have at most %d fields of its own", FIELDS_TYPED_MAX);
    parser->fields[parser->field_count] = (struct field_spec){name, type ? *type : TYPE_KEYWORD};
    return parser->field_count++;
}

static const char *renamed(const struct parser_config *config, const char *key)
{
    VEC_FOREACH (pair, &config->rename)
        if (strcmp(pair->name, key) == 0)
            return pair->value;
    return key;
}

static bool add_typed_field(const struct parser_config *config, const struct conf_pair *pair,
                            struct conf_check *check)
{
    enum field_type type = 0;
    while (field_type_names[type] && strcmp(field_type_names[type], pair->value) != 0)
        type++;
    if (!field_type_names[type])
        return conf_refuse(check, "types",
                           "the type of '%s' must be keyword, text, long, double, boolean or ip", pair->name);
    unsigned field = declare_field(config->parser, renamed(config, pair->name), &type, "types", check);
    route_for(&config->parser->routes, span_of(pair->name))->field = field;
    return field != 0;
}

static bool add_fields(const struct parser_config *config, struct conf_check *check)
{
    VEC_FOREACH (pair, &config->types)
        if (!add_typed_field(config, pair, check))
            return false;
    VEC_FOREACH (pair, &config->rename) {
        unsigned field = declare_field(config->parser, pair->value, NULL, "rename", check);
        if (!field)
            return false;
        route_for(&config->parser->routes, span_of(pair->name))->field = field;
    }
    return true;
}

static bool add_pattern(struct parser *parser, const char *text, struct conf_check *check)
{
    AUTO_BUF error = {0};
    struct captures captures = {.pattern = pattern_compile(text, &error)};
    if (!captures.pattern)
        return conf_refuse(check, "patterns", "bad pattern '%s': %s", text, buf_text(&error));
    for (unsigned group = 1; group <= pattern_group_count(captures.pattern); group++) {
        const char *name = pattern_group_name(captures.pattern, group);
        if (name) {
            captures.named[captures.count].group = group;
            captures.named[captures.count++].name = span_of(name);
        }
    }
    VEC_PUSH(&parser->patterns, captures);
    return captures.count || conf_refuse(check, "patterns",
                                         "the pattern '%s' has no named group, such as (?<level>\\w+)", text);
}

static bool is_captured(const struct parser *parser, const char *name)
{
    VEC_FOREACH (captures, &parser->patterns)
        for (unsigned i = 0; i < captures->count; i++)
            if (span_equal(captures->named[i].name, span_of(name)))
                return true;
    return false;
}

static bool add_patterns(const struct parser_config *config, struct conf_check *check)
{
    if ((config->parser->parse == parse_patterns) != (config->patterns.count > 0))
        return conf_refuse(check, "patterns", "type pattern needs patterns, and no other type takes them");
    VEC_FOREACH (text, &config->patterns)
        if (!add_pattern(config->parser, *text, check))
            return false;
    if (config->patterns.count && config->time_field && !is_captured(config->parser, config->time_field))
        return conf_refuse(check, "time_field", "no pattern has a group named '%s'", config->time_field);
    return true;
}

static bool add_time_rule(const struct parser_config *config, struct conf_check *check)
{
    struct parser *parser = config->parser;
    VEC_FOREACH (format, &config->time_formats) {
        const char *fault = time_rule_add_format(&parser->time, *format);
        if (fault)
            return conf_refuse(check, "time_formats", "the time format '%s' %s", *format, fault);
    }
    int result = zone_load(&parser->time.zone, config->timezone);
    if (result < 0)
        return conf_refuse(check, "timezone", "cannot read the time zone '%s' from %s (package tzdata): %s",
                           config->timezone, zone_folder(), strerror(-result));
    if (config->time_field)
        route_for(&parser->routes, span_of(config->time_field))->is_time = true;
    return true;
}

static bool check_parser(void *section, struct conf_check *check)
{
    struct parser_config *config = section;
    parse_function *parse = choose_kind(config);
    if (!parse)
        return conf_refuse(
            check, "type",
            "the parser '%s' needs patterns, or a type: json, logfmt, syslog, access or timestamped",
            config->name);
    config->parser = conf_own(check, xcalloc(1, sizeof *config->parser), parser_free);
    parser_init(config->parser, parse, !config->time_field);
    config->parser->keep_original = config->keep_original;
    return add_patterns(config, check) && add_fields(config, check) && add_time_rule(config, check);
}

/* One template maps the fields of all parsers. */
static bool check_pair(const struct parser_config *a, const struct parser_config *b, struct conf_check *check)
{
    if (strcmp(a->name, b->name) == 0)
        return conf_refuse(check, "parsers", "two parsers are named '%s'", a->name);
    for (unsigned i = FIELDS_KNOWN; i < a->parser->field_count; i++) {
        for (unsigned j = FIELDS_KNOWN; j < b->parser->field_count; j++) {
            const struct field_spec *x = &a->parser->fields[i], *y = &b->parser->fields[j];
            if (field_names_clash(span_of(x->name), span_of(y->name)) ||
                (strcmp(x->name, y->name) == 0 && x->type != y->type))
                return conf_refuse(
                    check, "parsers", "the field '%s' (%s) of parser '%s' collides with '%s' (%s) of '%s'",
                    x->name, field_type_names[x->type], a->name, y->name, field_type_names[y->type], b->name);
        }
    }
    return true;
}

bool parsers_check(const parser_list *parsers, struct conf_check *check)
{
    for (size_t i = 0; i < parsers->count; i++)
        for (size_t j = 0; j < i; j++)
            if (!check_pair(&parsers->items[j], &parsers->items[i], check))
                return false;
    return true;
}

#define AT(member, type) CONF_AT(struct parser_config, member, type)

const struct conf_table parser_table = CONF_TABLE(
    struct parser_config, check_parser,
    {"name", AT(name, CONF_STRING), .required = true,
     .help = "What sources call it. A built-in parser's name changes that parser."},
    {"type", AT(type, CONF_STRING),
     .help = "json, logfmt, syslog, access, timestamped or pattern. Not needed beside patterns or a built-in "
             "name."},
    {"patterns", AT(patterns, CONF_LIST),
     .help = "PCRE2 patterns whose named groups become keys. The first that matches is used."},
    {"types", AT(types, CONF_PAIRS),
     .help = "Keys that become fields of their own, each with a type: keyword, text, long, double, boolean "
             "or ip."},
    {"rename", AT(rename, CONF_PAIRS),
     .help = "Keys that become fields of their own, each with the field's name."},
    {"time_field", AT(time_field, CONF_STRING),
     .help = "The key that holds the event's time. Without it: @timestamp, timestamp, time or ts."},
    {"time_formats", AT(time_formats, CONF_LIST),
     .help =
         "iso8601, unix, unix_ms, unix_us, unix_ns or strptime layouts, tried in order. Without it: ISO 8601 "
         "or an epoch number."},
    {"timezone", AT(timezone, CONF_STRING), .fallback = "UTC",
     .help = "The zone of stamps that have no offset, such as Europe/Berlin or +02:00."},
    {"keep_original", AT(keep_original, CONF_BOOL), .fallback = "false",
     .help = "Keep the whole line in event.original where message is only a part of it."});

#include "agent/config.h"

#include "agent/find/glob.h"
#include "common/clock.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define LOGROTATE_CONFIG "/etc/logrotate.conf"
#define NAME_LEN_MAX 100
#define FIELDS_MAX 50
#define FIELDS_SIZE_MAX (16 * KIB)

unsigned source_selects(const struct source *source, const char *path)
{
    return glob_select(&source->paths, &source->exclude, path);
}

static bool check_patterns(const struct conf_list *patterns, const char *key, struct conf_check *check)
{
    VEC_FOREACH (pattern, patterns) {
        const char *brace = strchr(*pattern, '{');
        if (brace && strchr(brace, ',') && strchr(brace, '}'))
            return conf_refuse(check, key, "'%s': braces are not expanded; list each pattern by itself",
                               *pattern);
        if (strlen(*pattern) >= PATH_MAX)
            return conf_refuse(check, key, "a pattern is longer than %d bytes", PATH_MAX - 1);
    }
    return true;
}

static bool check_source(void *section, struct conf_check *check)
{
    struct source *source = section;
    if (strlen(source->name) > NAME_LEN_MAX)
        return conf_refuse(check, "name", "longer than %d bytes", NAME_LEN_MAX);
    VEC_FOREACH (path, &source->paths)
        if (**path != '/')
            return conf_refuse(check, "paths", "'%s' is not an absolute path", *path);
    size_t fields_size = 0;
    VEC_FOREACH (field, &source->fields)
        fields_size += strlen(field->name) + strlen(field->value);
    if (source->fields.count > FIELDS_MAX || fields_size > FIELDS_SIZE_MAX)
        return conf_refuse(check, "fields", "a source may have %d fields, of 16 KiB in all", FIELDS_MAX);
    return check_patterns(&source->paths, "paths", check) &&
           check_patterns(&source->exclude, "exclude", check) &&
           (!source->topic || kafka_topic_check(source->topic, "topic", check)) &&
           cut_config_check(&source->cut, check);
}

#define AT(member, type) CONF_AT(struct source, member, type)
const struct conf_table source_table = CONF_TABLE(
    struct source, check_source,
    {"name", AT(name, CONF_STRING), .required = true, .help = "Fills `{source}` in the sink's index name."},
    {"paths", AT(paths, CONF_LIST), .required = true,
     .help = "Files, directories (walked recursively) and patterns with `*`, `?`, `[]` and `**`."},
    {"exclude", AT(exclude, CONF_LIST),
     .help = "Patterns to leave out. One without a slash is tried on each name."},
    {"topic", AT(topic, CONF_STRING), .help = "Used in place of `kafka.topic`."},
    {"parser", AT(parser, CONF_STRING),
     .help = "How the sink reads the events: `json`, `logfmt`, `syslog`, `access`, `timestamped`, or a name "
             "from its `parsers`."},
    {"fields", AT(fields, CONF_PAIRS), .help = "Added to every document."},
    {"start_at", AT(start_at, CONF_CHOICE), .choices = CONF_CHOICES("beginning", "end"),
     .fallback = "beginning",
     .help = "With `end`, what files hold at the source's very first start is not shipped."},
    {"ignore_older", AT(ignore_older, CONF_DURATION),
     .help = "What a file held before the source's first start is not shipped if it has been untouched this "
             "long."},
    {"rate_limit", AT(rate_limit, CONF_SIZE),
     .help = "Bytes per second for the whole source. It delays, and never drops."},
    {"flush_after", AT(flush_after, CONF_DURATION), .fallback = "5m", .min = 1,
     .help = "How long a last line without a line end waits for the rest."},
    CUT_KEYS(struct source, cut));
#undef AT

static bool check_agent(void *section, struct conf_check *check)
{
    struct agent_config *config = section;
    if (!*config->state_dir)
        return conf_refuse(check, "state_dir", "the value is empty");
    if (strcmp(config->logrotate_config, LOGROTATE_CONFIG) != 0 && access(config->logrotate_config, F_OK) < 0)
        return conf_refuse(check, "logrotate_config", "cannot read %s: %s", config->logrotate_config,
                           strerror(errno));
    if (!config->host_name || !*config->host_name) {
        char *name = conf_own(check, xcalloc(HOST_NAME_MAX + 1, 1), free);
        gethostname(name, HOST_NAME_MAX);
        config->host_name = name;
    }
    VEC_FOREACH (source, &config->sources) {
        for (const struct source *earlier = config->sources.items; earlier < source; earlier++)
            if (strcmp(earlier->name, source->name) == 0)
                return conf_refuse(check, "sources", "two sources are named '%s' (conf.d counts too)",
                                   source->name);
        if (!source->topic)
            source->topic = config->kafka.topic;
    }
    return true;
}

#define AT(member, type) CONF_AT(struct agent_config, member, type)
const struct conf_table agent_table = CONF_TABLE(
    struct agent_config, check_agent,
    {"state_dir", AT(state_dir, CONF_STRING), .fallback = "/var/lib/logonce",
     .help = "Where the agent keeps its place in each file. One agent uses it at a time."},
    {"host_name", AT(host_name, CONF_STRING),
     .help = "`host.name` in documents; the system's by default. It is part of file and document "
             "ids, so keep it stable."},
    {"kafka", AT(kafka, CONF_SECTION), .table = &producer_table},
    {"sources", AT(sources, CONF_SECTIONS), .table = &source_table, .drop_in = true, .neighbour = "parsers",
     .help = "What to ship. A file belongs to the first source that matches it."},
    {"rescan_interval", AT(rescan_interval, CONF_DURATION), .fallback = "30s", .min = 10,
     .help = "How often every directory is read again, for changes that raise no event."},
    {"rotate_wait", AT(rotate_wait, CONF_DURATION), .fallback = "10s", .min = 10, .max = DAYS,
     .help = "How long a rotated or deleted file must be idle to count as finished."},
    {"logrotate_config", AT(logrotate_config, CONF_STRING), .fallback = LOGROTATE_CONFIG,
     .help = "The file or directory from which each `olddir` is learnt. The default need not exist."},
    {"max_held_bytes", AT(max_held_bytes, CONF_SIZE),
     .help = "Cap on the disk space of deleted files held open until delivered. Past it, lines "
             "are given up. No cap by default."},
    {"shutdown_timeout", AT(shutdown_timeout, CONF_DURATION), .fallback = "5s",
     .help = "How long a stop waits for acknowledgements."},
    {"metrics", AT(metrics, CONF_SECTION), .table = &metrics_table},
    {"log", AT(log, CONF_SECTION), .table = &log_table});

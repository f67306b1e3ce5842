#include "sink/config.h"

#include "sink/index_name.h"
#include "sink/parse/parser.h"

#include <sched.h>

#define DEFAULT_LANES_MIN 2
#define DEFAULT_LANES_MAX 4

static bool check_id(void *section, struct conf_check *check)
{
    const struct event_id_config *id = section;
    return (id->fields.count > 0) + (id->header != NULL) + id->key <= 1 ||
           conf_refuse(check, NULL, "give one of fields, header and key");
}

static const struct conf_table id_table =
    CONF_TABLE(struct event_id_config, check_id,
               {"fields", CONF_AT(struct event_id_config, fields, CONF_LIST),
                .help = "JSON fields that together name the event, such as `event.id`."},
               {"header", CONF_AT(struct event_id_config, header, CONF_STRING),
                .help = "A header that names the event."},
               {"key", CONF_AT(struct event_id_config, key, CONF_BOOL), .fallback = "false",
                .help = "Whether the record's key names the event."});

static bool check_topic(void *section, struct conf_check *check)
{
    const struct topic_config *topic = section;
    const char *fault = topic->index ? index_pattern_fault(topic->index) : NULL;
    return fault ? conf_refuse(check, "index", "%s", fault) : kafka_topic_check(topic->name, "name", check);
}

static const struct conf_table topic_table = CONF_TABLE(
    struct topic_config, check_topic,
    {"name", CONF_AT(struct topic_config, name, CONF_STRING), .required = true, .shorthand = true,
     .help = "The topic."},
    {"index", CONF_AT(struct topic_config, index, CONF_STRING),
     .help = "In place of `elasticsearch.index`. For other producers' records, `{source}` is the topic."},
    {"parser", CONF_AT(struct topic_config, parser, CONF_STRING),
     .help =
         "For other producers' records. Without one, JSON objects are read as JSON and the rest as text."},
    {"id", CONF_AT(struct topic_config, id, CONF_SECTION), .table = &id_table,
     .help =
         "Where other producers' records carry an event id. Of records with one id, the first is indexed."});

static bool check_kafka(void *section, struct conf_check *check)
{
    struct sink_kafka_config *kafka = section;
    if (!*kafka->group || !kafka->topics.count)
        return conf_refuse(check, *kafka->group ? "topics" : "group", "it cannot be empty");
    if (!kafka->dead_letter_topic) {
        char *name = conf_own(check, xasprintf("%s-dead-letters", kafka->group), free);
        kafka->dead_letter_topic = name;
    }
    VEC_FOREACH (topic, &kafka->topics) {
        if (strcmp(topic->name, kafka->dead_letter_topic) == 0)
            return conf_refuse(check, "topics",
                               "%s is the dead-letter topic; `replay --dead-letters` reads it", topic->name);
        for (const struct topic_config *other = kafka->topics.items; other < topic; other++)
            if (strcmp(topic->name, other->name) == 0)
                return conf_refuse(check, "topics", "%s is named twice", topic->name);
    }
    VEC_FOREACH (property, &kafka->client.properties)
        if ((strcmp(property->name, "partition.assignment.strategy") == 0 &&
             strstr(property->value, "cooperative")) ||
            strcmp(property->name, "group.protocol") == 0)
            return conf_refuse(check, "properties",
                               "%s: the sink supports the range and roundrobin strategies", property->name);
    return kafka_topic_check(kafka->dead_letter_topic, "dead_letter_topic", check) &&
           kafka_config_check(&kafka->client, check);
}

static const struct conf_table kafka_table =
    CONF_TABLE(struct sink_kafka_config, check_kafka, KAFKA_KEYS(struct sink_kafka_config),
               {"group", CONF_AT(struct sink_kafka_config, group, CONF_STRING), .fallback = "logonce",
                .help = "The consumer group. Sinks of one group share the work and the ledger."},
               {"topics", CONF_AT(struct sink_kafka_config, topics, CONF_SECTIONS), .table = &topic_table,
                .required = true, .help = "The topics to read: each a name, or a section."},
               {"dead_letter_topic", CONF_AT(struct sink_kafka_config, dead_letter_topic, CONF_STRING),
                .help = "For what cannot be indexed even as plain text. The default is the group's name and "
                        "`-dead-letters`."});

static int64_t default_lanes(void)
{
    cpu_set_t cores;
    int count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : DEFAULT_LANES_MAX;
    return MIN(MAX(count, DEFAULT_LANES_MIN), DEFAULT_LANES_MAX);
}

static bool check_sink(void *section, struct conf_check *check)
{
    struct sink_config *config = section;
    if (!config->lanes)
        config->lanes = default_lanes();
    if (!parsers_check(&config->parsers, check))
        return false;
    VEC_FOREACH (topic, &config->kafka.topics) {
        if (!topic->index)
            topic->index = config->elasticsearch.index;
        if (topic->parser && !parser_find(&config->parsers, span_of(topic->parser))) {
            AUTO_BUF known = {0};
            parser_names(&config->parsers, &known);
            return conf_refuse(check, "kafka.topics", "there is no parser '%s'; there are %s", topic->parser,
                               buf_text(&known));
        }
    }
    return true;
}

const struct conf_table sink_table = CONF_TABLE(
    struct sink_config, check_sink,
    {"kafka", CONF_AT(struct sink_config, kafka, CONF_SECTION), .table = &kafka_table, .required = true,
     .help = "Where the records come from."},
    {"redis", CONF_AT(struct sink_config, redis, CONF_SECTION), .table = &redis_table,
     .help = "Where the ledger is kept."},
    {"elasticsearch", CONF_AT(struct sink_config, elasticsearch, CONF_SECTION), .table = &search_table,
     .help = "Where the documents go: Elasticsearch or OpenSearch."},
    {"parsers", CONF_AT(struct sink_config, parsers, CONF_SECTIONS), .table = &parser_table, .drop_in = true,
     .neighbour = "sources", .help = "Your own parsers, which sources name like the built-in ones."},
    {"lanes", CONF_AT(struct sink_config, lanes, CONF_INT), .min = 1, .max = LANES_MAX,
     .help = "How many threads index at once. The default is the number of cores, from 2 to 4."},
    {"log", CONF_AT(struct sink_config, log, CONF_SECTION), .table = &log_table,
     .help = "The sink's own log."},
    {"metrics", CONF_AT(struct sink_config, metrics, CONF_SECTION), .table = &metrics_table,
     .help = "Prometheus metrics and health checks."});

const struct topic_config *config_find_topic(const struct sink_config *config, struct span name)
{
    VEC_FOREACH (topic, &config->kafka.topics)
        if (span_equal(name, span_of(topic->name)))
            return topic;
    return NULL;
}

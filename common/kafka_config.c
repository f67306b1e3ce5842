/* The keys that both programs' `kafka` sections share, and the properties that may not be passed on. */
#include "common/hash.h"
#include "common/kafka.h"
#include "conf/value.h"

#define TOPIC_NAME_MAX 249

static bool check_tls(void *section, struct conf_check *check)
{
    struct kafka_tls_config *tls = section;
    bool implied = tls_names_files(&tls->files) || !tls->files.verify;
    tls->enabled = implied;
    if (tls->enabled_as_written && !parse_bool(tls->enabled_as_written, &tls->enabled))
        return conf_refuse(check, "enabled", "expected true or false");
    return !tls->enabled || tls_check(&tls->files, check);
}

const struct conf_table kafka_tls_table =
    CONF_TABLE(struct kafka_tls_config, check_tls,
               {"enabled", CONF_AT(struct kafka_tls_config, enabled_as_written, CONF_STRING),
                .shorthand = true, .help = "Whether to use TLS. Naming a file below turns it on."},
               TLS_KEYS);

static bool check_sasl(void *section, struct conf_check *check)
{
    const struct kafka_sasl_config *sasl = section;
    if (sasl->mechanism == SASL_NONE)
        return (!sasl->username && !sasl->password) ||
               conf_refuse(check, "mechanism", "name one: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
    return (sasl->username && sasl->password) ||
           conf_refuse(check, "mechanism", "it needs username, and password or password_file");
}

const char *const sasl_mechanism_names[] = {"none", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", NULL};

const struct conf_table kafka_sasl_table = CONF_TABLE(
    struct kafka_sasl_config, check_sasl,
    {"mechanism", CONF_AT(struct kafka_sasl_config, mechanism, CONF_CHOICE), .choices = sasl_mechanism_names,
     .fallback = "none", .help = "How to log in. OAUTHBEARER and Kerberos are set through `properties`."},
    {"username", CONF_AT(struct kafka_sasl_config, username, CONF_STRING), .help = "The user."},
    {"password", CONF_AT(struct kafka_sasl_config, password, CONF_SECRET), .help = "The user's password."});

/* Names and harmless values are each separated by spaces. */
static const struct fixed_property {
    const char *names;
    const char *harmless;
    const char *reason;
} fixed_properties[] = {
    {"acks request.required.acks", "all -1", "a record must reach every in-sync replica before it counts"},
    {"enable.idempotence", "true", "without it a retry can double or reorder records"},
    {"message.timeout.ms delivery.timeout.ms", "0", "records never time out"},
    {"retries message.send.max.retries", "2147483647", "records are retried for ever"},
    {"enable.gapless.guarantee", "false", "refused records are sent again without it"},
    {"delivery.report.only.error", "false", "positions move on acknowledgements"},
    {"transactional.id", "", "transactions are not used"},
    {"queuing.strategy", "fifo", "a file's records stay in order"},
    {"enable.auto.commit auto.commit.enable enable.auto.offset.store", "false",
     "offsets are committed only after indexing"},
    {"auto.offset.reset", "earliest smallest beginning", "anything else skips records"},
    {"offset.store.method", "broker", "offsets are kept in Kafka"},
    {"isolation.level", "read_committed", "aborted records would be indexed"},
    {"enable.partition.eof enabled_events log.queue topic.blacklist", "",
     "logonce depends on its own setting"},
    {"api.version.request", "true", "record headers need it"},
    {"group.id", "", "use the sink's kafka.group"},
    {"bootstrap.servers metadata.broker.list", "", "use kafka.brokers"},
};

static bool has_word(const char *words, const char *word)
{
    size_t len = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t found_len = strcspn(at, " ");
        if (found_len == len && strncasecmp(at, word, len) == 0)
            return true;
        at += found_len;
    }
    return false;
}

/* librdkafka takes "topic.acks" for "acks". */
static bool is_named(const char *names, const char *name)
{
    return has_word(names, name) ||
           (span_starts_with(span_of(name), SPAN("topic.")) && is_named(names, name + strlen("topic.")));
}

static const struct fixed_property *find_fixed(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(fixed_properties); i++)
        if (is_named(fixed_properties[i].names, name))
            return &fixed_properties[i];
    return NULL;
}

bool kafka_property_is_fixed(const char *name)
{
    return find_fixed(name) != NULL;
}

/* librdkafka's own message would quote the value, which may be a secret. */
static bool check_known(const struct conf_pair *property, const char *key, struct conf_check *check)
{
    char error[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_res_t result =
        rd_kafka_conf_set(conf, property->name, property->value, error, sizeof error);
    rd_kafka_conf_destroy(conf);
    if (result == RD_KAFKA_CONF_UNKNOWN)
        return conf_refuse(check, key, "librdkafka %s has no such property", rd_kafka_version_str());
    return result == RD_KAFKA_CONF_OK ||
           conf_refuse(check, key, "librdkafka %s does not accept this value; see its CONFIGURATION.md",
                       rd_kafka_version_str());
}

static bool check_property(const struct kafka_config *config, const struct conf_pair *property,
                           struct conf_check *check)
{
    /* In {sasl.password:secret} the missing space makes the value part of the name. */
    int name_len = (int)strcspn(property->name, ":= ");
    AUTO_FREE char *key = xasprintf("properties.%.*s", name_len, property->name);
    if (property->name[name_len])
        return conf_refuse(check, key, "expected a colon and a space after the name");
    const struct fixed_property *fixed = find_fixed(property->name);
    if (fixed && !has_word(fixed->harmless, property->value))
        return conf_refuse(check, key, "this cannot be changed: %s", fixed->reason);
    if (is_named("partitioner", property->name) && has_word("random", property->value))
        return conf_refuse(check, key, "a file's records must stay in one partition");
    if (strcmp(property->name, "security.protocol") == 0) {
        if (config->tls.enabled && !strcasestr(property->value, "ssl"))
            return conf_refuse(check, key, "this would turn off the TLS that kafka.tls asks for");
        if (config->sasl.mechanism != SASL_NONE && !strcasestr(property->value, "sasl"))
            return conf_refuse(check, key, "this would turn off the login that kafka.sasl asks for");
    }
    return check_known(property, key, check);
}

bool kafka_config_check(const struct kafka_config *config, struct conf_check *check)
{
    VEC_FOREACH (broker, &config->brokers) {
        if (strchr(*broker, '@') || strchr(*broker, '/'))
            return conf_refuse(check, "brokers",
                               "write host:port alone; TLS and logins go under tls and sasl");
    }
    VEC_FOREACH (property, &config->properties)
        if (!check_property(config, property, check))
            return false;
    return true;
}

bool kafka_topic_check(const char *topic, const char *key, struct conf_check *check)
{
    size_t len = strspn(topic, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (!topic[len] && len > 0 && len <= TOPIC_NAME_MAX && !has_word(". ..", topic))
        return true;
    return conf_refuse(check, key,
                       "'%.300s' is no topic name: use 1 to %d of a-z, A-Z, 0-9, '.', '_' and '-'", topic,
                       TOPIC_NAME_MAX);
}

uint64_t kafka_config_fingerprint(const struct kafka_config *config)
{
    AUTO_BUF all = {0};
    VEC_FOREACH (broker, &config->brokers)
        buf_add_sized(&all, span_of(*broker));
    buf_printf(&all, "|%d %d|", config->tls.enabled, config->sasl.mechanism);
    buf_add_sized(&all, span_of(config->sasl.username));
    buf_add_sized(&all, span_of(config->sasl.password));
    tls_add_fingerprint(&all, &config->tls.files);
    VEC_FOREACH (property, &config->properties) {
        buf_add_sized(&all, span_of(property->name));
        if (span_ends_with(span_of(property->name), SPAN(".location")))
            tls_add_file_fingerprint(&all, property->value);
        else
            buf_add_sized(&all, span_of(property->value));
    }
    return hash_bytes(buf_span(&all), 0);
}

/* Making a Kafka client, and turning what librdkafka says about its connections into plain causes. */
#include "common/kafka.h"

#include "common/clock.h"
#include "common/log.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <syslog.h>

#define SCRAM_FIXED_IN 0x02060100
#define TIMING " (after "
#define AT_ONCE (2 * SECONDS)
/* librdkafka repeats a lasting connection error every 30 s, after a backoff. */
#define QUIET_MEANS_WELL (45 * SECONDS)

static const char *advice_for_login(const struct kafka_link *link, const char *error)
{
    if (strstr(error, "Unsupported SASL mechanism"))
        return "the broker does not offer this mechanism; change kafka.sasl.mechanism";
    if (strstr(error, "Request not valid in current SASL state"))
        return "this port takes no SASL login; remove kafka.sasl or use the broker's SASL port";
    if (!strstr(error, "SASL authentication error"))
        return NULL;
    if (link->uses_scram && rd_kafka_version() < SCRAM_FIXED_IN)
        return "SCRAM cannot work between this librdkafka, which is older than 2.6.1, and Kafka 4, even with "
               "the "
               "right password; install a newer librdkafka (Confluent's deb and rpm repositories have one) "
               "or "
               "use PLAIN over TLS. With an older broker, the user name or password is wrong";
    return "the broker refused the login: wrong user name or password; check kafka.sasl";
}

/* Keeps OpenSSL's verdict, and the reason for it, which librdkafka's message leaves out. */
static int on_certificate(UNUSED rd_kafka_t *client, UNUSED const char *broker, UNUSED int32_t broker_id,
                          int *error, UNUSED int depth, UNUSED const char *der, UNUSED size_t der_len,
                          char *cause, size_t cause_size, void *opaque)
{
    if (!*error)
        return 1;
    ((struct kafka_link *)opaque)->certificate_error = *error;
    snprintf(cause, cause_size, "X509 error %d", *error);
    return 0;
}

static bool hung_up_in(const char *error, const char *state)
{
    return strstr(error, state) &&
           (strstr(error, "Disconnected") || strstr(error, "reset by peer") || strstr(error, "Broken pipe"));
}

static bool hung_up_at_once(const char *error)
{
    const char *timing = strstr(error, TIMING);
    return hung_up_in(error, "in state UP") && timing && strtol(timing + strlen(TIMING), NULL, 10) < AT_ONCE;
}

static const char *advice_for(const struct kafka_link *link, const char *error)
{
    if (strstr(error, "certificate verify failed"))
        return tls_certificate_advice(link->certificate_error);
    /* A hang-up suggests a wrong setting only until the settings have worked. */
    if (link->has_worked && !link->uses_sasl && !link->uses_tls)
        return NULL;
    /* The alert that says so is often lost with the connection. */
    if (tls_alert_wants_certificate(error) ||
        (link->uses_tls && hung_up_in(error, "in state APIVERSION_QUERY")))
        return TLS_CLIENT_CERTIFICATE_ADVICE;
    if (strstr(error, "in state SSL_HANDSHAKE"))
        return "the TLS handshake failed: this is no TLS port, or " TLS_CLIENT_CERTIFICATE_ADVICE;
    if (!link->uses_tls && (strstr(error, "APIVERSION_QUERY") || strstr(error, "Invalid response size")))
        return "the broker did not answer as expected; if its port takes TLS, set kafka.tls";
    if (!link->uses_sasl && hung_up_at_once(error))
        return "the broker hung up; if its port takes a login, set kafka.sasl";
    return advice_for_login(link, error);
}

/* Drops "(after 3ms in state CONNECT, 4 identical error(s) suppressed)", so that a repeated cause is equal.
 */
static struct span without_timing(const char *error)
{
    const char *timing = strstr(error, TIMING);
    return timing ? span_between(error, timing) : span_of(error);
}

void kafka_link_fails(struct kafka_link *link, const char *cause)
{
    link->failed_at = clock_now();
    if (link->silent)
        trouble_note(&link->trouble, cause);
    else
        trouble_report(&link->trouble, "%s", cause);
}

static void report_failure(struct kafka_link *link, const char *error)
{
    const char *advice = advice_for(link, error);
    AUTO_FREE char *cause =
        advice ? xasprintf("cannot connect to Kafka: %s (%.*s)", advice, SPAN_ARG(without_timing(error)))
               : xasprintf("cannot connect to Kafka: %.*s", SPAN_ARG(without_timing(error)));
    kafka_link_fails(link, cause);
}

/* Messages that repeat a cause which reaches us another way, or that are about choices of ours. */
static bool is_told_otherwise(const char *facility)
{
    static const char *const facilities[] = {"CONFWARN", "SSL", "FATAL", "TERMINATE", "GETPID", "REQTMOUT"};
    for (size_t i = 0; i < LENGTH_OF(facilities); i++)
        if (strcmp(facility, facilities[i]) == 0)
            return true;
    return false;
}

/* Runs on librdkafka's threads. */
static void on_log(const rd_kafka_t *client, int level, const char *facility, const char *message)
{
    struct kafka_link *link = client ? rd_kafka_opaque(client) : NULL;
    bool is_failure = strcmp(facility, "FAIL") == 0 && level < LOG_DEBUG;
    /* Brokers close idle connections; if more is wrong, the next attempt to connect will say so. */
    if (link && is_failure && (!hung_up_in(message, "in state UP") || hung_up_at_once(message)))
        report_failure(link, message);
    else if (level > LOG_WARNING || is_failure || !link || link->silent || link->failed_at ||
             is_told_otherwise(facility))
        log_debug("librdkafka: %s", message);
    else
        log_warn("librdkafka: %s", message);
}

static void on_error(rd_kafka_t *client, int error, const char *reason, void *opaque)
{
    struct kafka_link *link = opaque;
    if (error == RD_KAFKA_RESP_ERR__FATAL) {
        char cause[512];
        rd_kafka_resp_err_t original = rd_kafka_fatal_error(client, cause, sizeof cause);
        const char *advice = original == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED
                                 ? "; grant this user Write on its topics"
                                 : "";
        AUTO_FREE char *message = xasprintf("the Kafka client failed and is being replaced: %s%s",
                                            rd_kafka_err2str(original), advice);
        log_debug("librdkafka: %s", cause);
        kafka_link_fails(link, message);
        link->fatal = true;
    } else if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        link->all_down = true;
    } else {
        log_debug("librdkafka: %s", reason);
    }
}

/* NULL leaves the property alone. The config's check has tried every value that a user gave. */
static void set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char error[256];
    if (value && rd_kafka_conf_set(conf, name, value, error, sizeof error) != RD_KAFKA_CONF_OK)
        log_error("cannot set %s: librdkafka %s does not support it", name, rd_kafka_version_str());
}

static bool property_has(const rd_kafka_conf_t *conf, const char *name, const char *part)
{
    char value[64];
    size_t size = sizeof value;
    return rd_kafka_conf_get(conf, name, value, &size) == RD_KAFKA_CONF_OK && strcasestr(value, part);
}

static void set_security(rd_kafka_conf_t *conf, const struct kafka_config *config)
{
    static const char *const protocols[2][2] = {{"plaintext", "ssl"}, {"sasl_plaintext", "sasl_ssl"}};
    bool uses_sasl = config->sasl.mechanism != SASL_NONE;
    set(conf, "security.protocol", protocols[uses_sasl][config->tls.enabled]);
    if (config->tls.enabled) {
        const struct tls_config *tls = &config->tls.files;
        set(conf, "ssl.ca.location", tls->ca_file);
        set(conf, "ssl.certificate.location", tls->cert_file);
        set(conf, "ssl.key.location", tls->key_file);
        /* Without a password OpenSSL would prompt for one on the terminal. */
        set(conf, "ssl.key.password", tls->key_password ? tls->key_password : "");
        set(conf, "enable.ssl.certificate.verification", tls->verify ? "true" : "false");
        set(conf, "ssl.endpoint.identification.algorithm", tls->verify ? "https" : "none");
    }
    if (uses_sasl) {
        set(conf, "sasl.mechanisms", sasl_mechanism_names[config->sasl.mechanism]);
        set(conf, "sasl.username", config->sasl.username);
        set(conf, "sasl.password", config->sasl.password);
    }
}

rd_kafka_conf_t *kafka_conf_new(const struct kafka_config *config, rd_kafka_type_t type,
                                const struct conf_pair *settings, struct kafka_link *link)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    AUTO_BUF brokers = {0};
    VEC_FOREACH (broker, &config->brokers)
        buf_printf(&brokers, "%s%s", brokers.len ? "," : "", *broker);
    set(conf, "bootstrap.servers", buf_text(&brokers));
    set(conf, "client.id", program_invocation_short_name);
    set(conf, "log.thread.name", "false");
    set(conf, "socket.keepalive.enable", "true");
    set(conf, "socket.nagle.disable", "true");
    set(conf, "reconnect.backoff.max.ms", "5000");
    if (type == RD_KAFKA_PRODUCER) {
        set(conf, "enable.idempotence", "true");
        set(conf, "message.timeout.ms", "0");
    }
    set_security(conf, config);
    for (; settings && settings->name; settings++)
        set(conf, settings->name, settings->value);
    VEC_FOREACH (property, &config->properties)
        if (!kafka_property_is_fixed(property->name))
            set(conf, property->name, property->value);

    link->fatal = false;
    link->uses_tls = property_has(conf, "security.protocol", "ssl");
    link->uses_sasl = property_has(conf, "security.protocol", "sasl");
    link->uses_scram = link->uses_sasl && property_has(conf, "sasl.mechanisms", "SCRAM");
    if (link->uses_tls && property_has(conf, "enable.ssl.certificate.verification", "true"))
        rd_kafka_conf_set_ssl_cert_verify_cb(conf, on_certificate);
    rd_kafka_conf_set_opaque(conf, link);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_error_cb(conf, on_error);
    return conf;
}

rd_kafka_t *kafka_client_new(rd_kafka_type_t type, rd_kafka_conf_t *conf, struct buf *error)
{
    char cause[512];
    /* librdkafka's main thread rounds its sleep down to whole milliseconds and spins through the rest, every
     * second. Threads inherit this slack, which lets it oversleep instead. */
    int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, NS_PER_MS);
    rd_kafka_t *client = rd_kafka_new(type, conf, cause, sizeof cause);
    prctl(PR_SET_TIMERSLACK, (long)slack);
    if (client)
        return client;
    rd_kafka_conf_destroy(conf);
    const char *advice = strstr(cause, "ssl.ca.location") ? "kafka.tls.ca_file holds no PEM certificate: "
                         : strstr(cause, "ssl.certificate.location") ? "kafka.tls.cert_file is unusable: "
                         : strstr(cause, "ssl.key.location") || strstr(cause, "Private key check")
                             ? "kafka.tls.key_file is not the certificate's key, or key_password is wrong: "
                             : "";
    buf_printf(error, "cannot set up the Kafka client: %s%s", advice, cause);
    return NULL;
}

/* When a batch fails and the one behind it succeeds, librdkafka reports both as delivered, the first without
 * an offset. But a broker that does not know the producer yet takes any sequence number, so the first may be
 * lost. */
rd_kafka_resp_err_t kafka_delivery_error(const rd_kafka_message_t *report)
{
    return !report->err && report->offset == RD_KAFKA_OFFSET_INVALID ? KAFKA_UNCONFIRMED : report->err;
}

void kafka_link_works(struct kafka_link *link)
{
    link->has_worked = true;
    if (!link->failed_at)
        return;
    link->failed_at = 0;
    link->all_down = false;
    if (link->silent)
        trouble_note(&link->trouble, NULL);
    else
        trouble_clear(&link->trouble, "Kafka answers again");
}

static rd_kafka_resp_err_t count_brokers(rd_kafka_t *client, int64_t timeout, int *count)
{
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t error = rd_kafka_metadata(client, 0, NULL, &metadata, (int)timeout);
    if (!error) {
        *count = metadata->broker_cnt;
        rd_kafka_metadata_destroy(metadata);
    }
    return error;
}

bool kafka_link_recheck(struct kafka_link *link, rd_kafka_t *client)
{
    int64_t failed_at = link->failed_at;
    if (!failed_at)
        return false;
    /* With no time to wait, a request fails with _TRANSPORT exactly when no broker is connected. One that is
     * connected proves nothing about another that still fails. */
    int count;
    int64_t quiet_for = clock_now() - failed_at;
    if (count_brokers(client, 0, &count) != RD_KAFKA_RESP_ERR__TRANSPORT &&
        quiet_for > (link->all_down ? SECONDS : QUIET_MEANS_WELL))
        kafka_link_works(link);
    return link->failed_at != 0;
}

int kafka_await_brokers(rd_kafka_t *client, int64_t timeout, struct buf *error)
{
    struct kafka_link *link = rd_kafka_opaque(client);
    assert(link);
    int64_t deadline = clock_now() + timeout;
    int64_t give_up_at = deadline;
    for (int64_t wait = 500; clock_now() < give_up_at; wait *= link->failed_at ? 1 : 2) {
        int count = 0;
        if (!count_brokers(client, MAX(1, MIN(wait, give_up_at - clock_now())), &count) && count) {
            kafka_link_works(link);
            return count;
        }
        /* Once a cause is known, the other brokers get a little longer. */
        if (link->failed_at && give_up_at == deadline)
            give_up_at = MIN(deadline, clock_now() + 2 * SECONDS);
    }
    if (!trouble_describe(&link->trouble, error))
        buf_printf(error, "cannot connect to Kafka: no broker answered within %d s",
                   (int)(timeout / SECONDS));
    return 0;
}

/* What every Kafka client of both programs shares: config, set-up, plain causes and topic admin. */
#pragma once

#include "common/tls.h"
#include "common/trouble.h"

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>

#if RD_KAFKA_VERSION < 0x02000200
#error "logonce needs librdkafka 2.0.2 or later: older ones can report lost records as delivered"
#endif

struct kafka_tls_config {
    struct tls_config files;
    const char *enabled_as_written;
    bool enabled;
};

enum sasl_mechanism { SASL_NONE, SASL_PLAIN, SASL_SCRAM_SHA_256, SASL_SCRAM_SHA_512 };

struct kafka_sasl_config {
    int mechanism;
    const char *username;
    const char *password;
};

struct kafka_config {
    struct conf_list brokers;
    struct kafka_tls_config tls;
    struct kafka_sasl_config sasl;
    struct conf_pairs properties;
};

extern const struct conf_table kafka_tls_table, kafka_sasl_table;
extern const char *const sasl_mechanism_names[];

/* Rows for a program's `kafka` table, whose struct has a struct kafka_config named `client`.
 * That table's check calls kafka_config_check(). */
#define KAFKA_KEYS(section)                                                                    \
    {"brokers", CONF_AT(section, client.brokers, CONF_LIST), .required = true,                 \
     .help = "Brokers to start from, as host:port."},                                          \
        {"tls", CONF_AT(section, client.tls, CONF_SECTION), .table = &kafka_tls_table,         \
         .help = "TLS to the brokers; `tls: true` trusts the system's authorities."},          \
        {"sasl", CONF_AT(section, client.sasl, CONF_SECTION), .table = &kafka_sasl_table,      \
         .help = "Logging in to the brokers."},                                                \
    {                                                                                          \
        "properties", CONF_AT(section, client.properties, CONF_PAIRS),                         \
            .help = "Passed to librdkafka. Those that would weaken the guarantee are refused." \
    }

bool kafka_config_check(const struct kafka_config *config, struct conf_check *check);

/* Differs when a setting or a certificate's contents do, so a reload can tell whether it needs a new client.
 */
uint64_t kafka_config_fingerprint(const struct kafka_config *config);

/* Whether logonce's own value of a property stands, even against a harmless one from the user. */
bool kafka_property_is_fixed(const char *name);

/* For a table's check: refuses, at `key`, a name that Kafka would not take. */
bool kafka_topic_check(const char *topic, const char *key, struct conf_check *check);

/* One client's connection to the cluster. Zero it and set `owner`. It must outlive the client.
 * librdkafka hands it to every callback as the opaque. Any thread may read `trouble`. */
struct kafka_link {
    void *owner;
    bool silent;            /* for `check`: keep the cause in `trouble` and log nothing */
    struct trouble trouble; /* why a broker cannot be reached or logged in to, in plain words */
    atomic_bool fatal;      /* the client is beyond use, which was logged: make a new one */

    /* Private. */
    atomic_bool all_down;
    atomic_bool has_worked;
    _Atomic int64_t failed_at;
    atomic_int certificate_error;
    bool uses_tls;
    bool uses_sasl;
    bool uses_scram;
};

/* `settings` ends with a nameless pair and may be NULL. The user's properties come after it, so a setting
 * that the guarantee rests on must be among the refused ones in kafka_config.c. Add callbacks, but leave the
 * opaque and the log and error callbacks alone. */
rd_kafka_conf_t *kafka_conf_new(const struct kafka_config *config, rd_kafka_type_t type,
                                const struct conf_pair *settings, struct kafka_link *link);

/* Takes `conf`, reads the certificates and waits for no server. Returns NULL with the cause in `error`. */
rd_kafka_t *kafka_client_new(rd_kafka_type_t type, rd_kafka_conf_t *conf, struct buf *error);

/* Starts or updates the link's trouble. */
void kafka_link_fails(struct kafka_link *link, const char *cause);

/* Call when a record was delivered or received: it ends the link's trouble. Cheap when there is none. */
void kafka_link_works(struct kafka_link *link);

/* Why a produced record must be sent again, or 0 if Kafka has it. */
rd_kafka_resp_err_t kafka_delivery_error(const rd_kafka_message_t *report);
/* From it: the record may or may not be stored. */
#define KAFKA_UNCONFIRMED RD_KAFKA_RESP_ERR__INCONSISTENT

/* Lets an idle client notice that its trouble is over. Never blocks. While it returns true, there is trouble:
 * call it again in about a second. */
bool kafka_link_recheck(struct kafka_link *link, rd_kafka_t *client);

#define KAFKA_COMMAND_PATIENCE 15000

/* For commands: waits for a broker. Returns how many the cluster has, or 0 with the cause in `error`. */
int kafka_await_brokers(rd_kafka_t *client, int64_t timeout, struct buf *error);

#define KAFKA_TOPIC_PARTITIONS 6
#define KAFKA_COMPACTION_ADVICE \
    "it is compacted, and compaction keeps one record per file; set its cleanup.policy to delete"

/* A topic to create, with the cluster's default replication. */
struct kafka_topic_plan {
    const char *name;
    int partitions;
    const struct conf_pair *settings; /* as above; cleanup.policy is always delete */
    bool only_try;                    /* the broker says whether it would, and creates nothing */
};

struct kafka_topic_facts {
    rd_kafka_resp_err_t
        error;        /* UNKNOWN_TOPIC_OR_PART, TOPIC_AUTHORIZATION_FAILED, TOPIC_ALREADY_EXISTS... */
    char detail[256]; /* the error in the broker's words */
    bool compacted;
    int64_t batch_bytes_max; /* max.message.bytes; 0 if unknown */
    int64_t retention;       /* -1 is for ever; 0 if unknown */
};

/* Each puts one event on `queue`, with `opaque`, within `timeout`; kafka_topic_answer() reads it. */
void kafka_topic_ask_describe(rd_kafka_t *client, const char *topic, int64_t timeout, rd_kafka_queue_t *queue,
                              void *opaque);
void kafka_topic_ask_create(rd_kafka_t *client, const struct kafka_topic_plan *plan, int64_t timeout,
                            rd_kafka_queue_t *queue, void *opaque);
struct kafka_topic_facts kafka_topic_answer(rd_kafka_event_t *event);

/* The same, waiting for the answer. Any thread may call. */
struct kafka_topic_facts kafka_topic_describe(rd_kafka_t *client, const char *topic, int64_t timeout);
struct kafka_topic_facts kafka_topic_create(rd_kafka_t *client, const struct kafka_topic_plan *plan,
                                            int64_t timeout);

/* For commands. 0 if the topic is missing or hidden from this user. */
int kafka_topic_partitions(rd_kafka_t *client, const char *topic);

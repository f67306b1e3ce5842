/* The `tls` section, which is the same for Kafka, Redis and Elasticsearch. */
#pragma once

#include "conf/conf.h"

struct tls_config {
    const char *ca_file; /* NULL: the system's authorities */
    const char *cert_file;
    const char *key_file;
    const char *key_password;
    bool verify;
};

/* For a section whose first member is a struct tls_config. */
#define TLS_KEYS                                                                                   \
    {"ca_file", CONF_AT(struct tls_config, ca_file, CONF_STRING),                                  \
     .help = "A PEM file of the authorities to trust, in place of the system's."},                 \
        {"cert_file", CONF_AT(struct tls_config, cert_file, CONF_STRING),                          \
         .help = "A PEM client certificate, for a server that asks for one."},                     \
        {"key_file", CONF_AT(struct tls_config, key_file, CONF_STRING),                            \
         .help = "The client certificate's PEM key."},                                             \
        {"key_password", CONF_AT(struct tls_config, key_password, CONF_SECRET),                    \
         .help = "The password of an encrypted key."},                                             \
    {                                                                                              \
        "verify", CONF_AT(struct tls_config, verify, CONF_BOOL),                                   \
            .fallback = "true", .help = "Whether to check the server's certificate and host name." \
    }

/* For servers whose URL turns TLS on. */
extern const struct conf_table tls_table;

/* tls_table's check: certificate and key come together, and the files can be read. */
bool tls_check(void *section, struct conf_check *check);

/* Whether a file is named. Beside a URL without TLS that is a mistake, and should be refused. */
bool tls_names_files(const struct tls_config *tls);

/* Append bytes that differ when a setting does, or the contents of a file. They hold secrets. */
void tls_add_fingerprint(struct buf *out, const struct tls_config *tls);
void tls_add_file_fingerprint(struct buf *out, const char *path);

/* Why a server's certificate was refused and what to do, from OpenSSL's X509_V_ERR_ number. */
const char *tls_certificate_advice(int verify_error);
#define TLS_OTHER_HOST_NAME 62

/* Whether a TLS library's message tells of the server refusing ours, or the lack of one. */
bool tls_alert_wants_certificate(const char *message);
#define TLS_CLIENT_CERTIFICATE_ADVICE "it wants a client certificate that it trusts; see tls.cert_file"

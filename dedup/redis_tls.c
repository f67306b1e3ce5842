#include "dedup/redis_tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

static const char *first_error(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    return reason ? reason : "unknown error";
}

/* Returns what is wrong, or NULL. */
static const char *load_files(SSL_CTX *context, const struct tls_config *config)
{
    if (config->ca_file && !SSL_CTX_load_verify_locations(context, config->ca_file, NULL))
        return "redis.tls.ca_file holds no PEM certificate";
    if (!config->ca_file)
        SSL_CTX_set_default_verify_paths(context);
    if (!config->cert_file)
        return NULL;
    if (!SSL_CTX_use_certificate_chain_file(context, config->cert_file))
        return "redis.tls.cert_file is unusable";
    /* Without a password OpenSSL would ask the terminal for one. */
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)span_of(config->key_password).data);
    if (!SSL_CTX_use_PrivateKey_file(context, config->key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return "redis.tls.key_file is not the certificate's key, or key_password is wrong";
    return NULL;
}

/* A server that refuses our certificate hangs up, and its alert is often lost with the connection. So the
 * session's app data marks the time from its asking for one until its first reply. */
static int note_certificate_request(SSL *session, UNUSED void *context)
{
    return SSL_set_app_data(session, session);
}

static void explain(const SSL *session, int result, struct buf *cause)
{
    int system_error = errno;
    int kind = SSL_get_error(session, result);
    long verdict = SSL_get_verify_mode(session) ? SSL_get_verify_result(session) : X509_V_OK;

    if (verdict != X509_V_OK)
        buf_printf(cause, "%s (%s)", tls_certificate_advice((int)verdict),
                   X509_verify_cert_error_string(verdict));
    else if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        buf_add(cause, SPAN("no answer within redis.timeout"));
    else if (SSL_get_app_data(session))
        buf_add(cause, SPAN(TLS_CLIENT_CERTIFICATE_ADVICE));
    else
        buf_add(cause, span_of(kind == SSL_ERROR_SSL ? first_error()
                               : system_error        ? strerror(system_error)
                                                     : "the connection was closed"));
    if (!SSL_get_peer_cert_chain(session) && verdict == X509_V_OK)
        buf_add(cause, SPAN(", in the TLS handshake; is this its TLS port?"));
}

static bool expect_host(SSL *session, const char *host)
{
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host))
        return true;
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host);
}

SSL *redis_tls_start(const struct tls_config *config, int fd, const char *host, struct buf *cause)
{
    ERR_clear_error();
    SSL_CTX *context = allocated(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_cert_cb(context, note_certificate_request, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, config->verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, NULL);
    const char *fault = load_files(context, config);
    SSL *session = allocated(SSL_new(context));
    SSL_CTX_free(context);
    if (!fault && (!expect_host(session, host) || !SSL_set_fd(session, fd)))
        fault = "this host name cannot be used with TLS";
    if (fault) {
        buf_printf(cause, "%s (%s)", fault, first_error());
    } else {
        ERR_clear_error();
        errno = 0;
        int result = SSL_connect(session);
        if (result == 1)
            return session;
        explain(session, result, cause);
    }
    SSL_free(session);
    return NULL;
}

redisReply *redis_tls_exchange(SSL *session, redisReader *reader, struct span command, struct buf *cause)
{
    ERR_clear_error();
    errno = 0;
    size_t len;
    char bytes[16 * KIB];
    if (!SSL_write_ex(session, command.data, command.len, &len)) {
        explain(session, 0, cause);
        return NULL;
    }
    void *reply = NULL;
    while (!reply) {
        if (!SSL_read_ex(session, bytes, sizeof bytes, &len)) {
            explain(session, 0, cause);
            return NULL;
        }
        if (redisReaderFeed(reader, bytes, len) != REDIS_OK ||
            redisReaderGetReply(reader, &reply) != REDIS_OK) {
            buf_add(cause, span_of(reader->errstr));
            return NULL;
        }
    }
    SSL_set_app_data(session, NULL);
    return reply;
}

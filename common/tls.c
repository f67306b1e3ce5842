#include "common/tls.h"

#include <errno.h>
#include <unistd.h>

#define PEM_FILE_MAX (16 * MIB)

const struct conf_table tls_table = CONF_TABLE(struct tls_config, tls_check, TLS_KEYS);

static bool check_file(const char *path, const char *key, struct conf_check *check)
{
    if (path && strstr(path, "-----BEGIN"))
        return conf_refuse(check, key, "give the path of a file, not its contents");
    return !path || access(path, R_OK) == 0 ||
           conf_refuse(check, key, "cannot read %s: %s", path, strerror(errno));
}

bool tls_check(void *section, struct conf_check *check)
{
    const struct tls_config *tls = section;
    if (tls->cert_file && !tls->key_file)
        return conf_refuse(check, "cert_file", "a client certificate needs key_file too");
    if (tls->key_file && !tls->cert_file)
        return conf_refuse(check, "key_file", "a key needs cert_file too");
    return check_file(tls->ca_file, "ca_file", check) && check_file(tls->cert_file, "cert_file", check) &&
           check_file(tls->key_file, "key_file", check);
}

bool tls_names_files(const struct tls_config *tls)
{
    return tls->ca_file || tls->cert_file;
}

void tls_add_file_fingerprint(struct buf *out, const char *path)
{
    buf_add_sized(out, span_of(path));
    if (path && buf_add_file(out, path, PEM_FILE_MAX) < 0)
        buf_add(out, SPAN("unreadable"));
}

void tls_add_fingerprint(struct buf *out, const struct tls_config *tls)
{
    buf_add_char(out, tls->verify ? 'y' : 'n');
    buf_add_sized(out, span_of(tls->key_password));
    tls_add_file_fingerprint(out, tls->ca_file);
    tls_add_file_fingerprint(out, tls->cert_file);
    tls_add_file_fingerprint(out, tls->key_file);
}

const char *tls_certificate_advice(int verify_error)
{
    /* Named here so that the agent needs no OpenSSL headers. */
    enum { NOT_YET_VALID = 9, EXPIRED = 10, OTHER_ADDRESS = 64 };
    if (verify_error == TLS_OTHER_HOST_NAME || verify_error == OTHER_ADDRESS)
        return "its certificate is for another host name; connect by a name that the certificate lists";
    if (verify_error == NOT_YET_VALID || verify_error == EXPIRED)
        return "its certificate has expired or is not yet valid";
    return "its certificate is from an unknown CA; name that CA in tls.ca_file";
}

bool tls_alert_wants_certificate(const char *message)
{
    return strstr(message, "alert bad certificate") || strstr(message, "alert certificate") ||
           strstr(message, "alert unknown ca");
}

/* The `redis` section. Its messages never quote the URL, which may hold a password. */
#include "common/clock.h"
#include "common/scan.h"
#include "dedup/redis.h"

#define REDIS_PORT 6379

bool redis_parse_address(struct span text, int default_port, struct redis_address *address)
{
    const char *end = text.data + text.len;
    bool bracketed = span_starts_with(text, SPAN("["));
    const char *host_end = memchr(text.data, bracketed ? ']' : ':', text.len);
    if (bracketed && !host_end)
        return false;
    struct span host = span_between(text.data + bracketed, host_end ? host_end : end);
    struct span rest = span_between(host.data + host.len + bracketed, end);
    uint64_t port = (uint64_t)default_port;
    if (rest.len && (rest.data[0] != ':' || !span_to_u64(span_after(rest, 1), &port)))
        return false;
    if (!host.len || memchr(host.data, '/', host.len) || port == 0 || port > UINT16_MAX)
        return false;
    *address = (struct redis_address){xstrndup(host.data, host.len), (int)port};
    return true;
}

static const char *percent_decoded(struct span text, struct conf_check *check)
{
    AUTO_BUF out = {0};
    for (size_t i = 0; i < text.len; i++) {
        char byte;
        bool is_escape = text.data[i] == '%' && i + 2 < text.len && read_hex_byte(text.data + i + 1, &byte);
        buf_add_char(&out, is_escape ? byte : text.data[i]);
        i += is_escape ? 2 : 0;
    }
    return out.len ? conf_own(check, xstrdup(buf_text(&out)), free) : NULL;
}

/* As redis-cli reads it, a login without a colon is a password. */
static bool take_login(struct redis_config *config, struct span login, struct conf_check *check)
{
    const char *colon = memchr(login.data, ':', login.len);
    const char *username = colon ? percent_decoded(span_between(login.data, colon), check) : NULL;
    const char *password =
        percent_decoded(colon ? span_between(colon + 1, login.data + login.len) : login, check);
    if ((username && config->username) || (password && config->password))
        return conf_refuse(check, "url",
                           "give the login in the URL or under username and password, not both");
    config->username = username ? username : config->username;
    config->password = password ? password : config->password;
    return true;
}

static bool take_database(struct redis_config *config, const char *digits)
{
    uint64_t number = 0;
    if (*digits && (!span_to_u64(span_of(digits), &number) || number > INT32_MAX))
        return false;
    config->database = (int64_t)number;
    return true;
}

static bool take_socket(struct redis_config *config, const char *rest, struct conf_check *check)
{
    size_t len = strcspn(rest, "?");
    config->address.host = conf_own(check, xstrndup(rest, len), free);
    return rest[0] == '/' &&
           (!rest[len] || (strncmp(rest + len, "?db=", 4) == 0 && take_database(config, rest + len + 4)));
}

static bool take_host(struct redis_config *config, const char *rest, struct conf_check *check)
{
    size_t len = strcspn(rest, "/");
    if (!redis_parse_address((struct span){rest, len}, REDIS_PORT, &config->address))
        return false;
    conf_own(check, (char *)config->address.host, free);
    return !rest[len] || take_database(config, rest + len + 1);
}

static bool take_url(struct redis_config *config, struct conf_check *check)
{
    struct span url = span_of(config->url);
    bool is_socket = span_starts_with(url, SPAN("unix://"));
    config->uses_tls = span_starts_with(url, SPAN("rediss://"));
    if (is_socket || config->uses_tls || span_starts_with(url, SPAN("redis://"))) {
        const char *rest = strstr(config->url, "://") + 3;
        const char *login_end = is_socket && *rest == '/' ? NULL : strrchr(rest, '@');
        if (login_end && !take_login(config, span_between(rest, login_end), check))
            return false;
        rest = login_end ? login_end + 1 : rest;
        if (is_socket ? take_socket(config, rest, check) : take_host(config, rest, check))
            return true;
    }
    return conf_refuse(check, "url", "expected redis://HOST:PORT/DATABASE, rediss://... or unix:///PATH");
}

static bool check_redis(void *section, struct conf_check *check)
{
    struct redis_config *config = section;
    if (!take_url(config, check))
        return false;
    if (!config->uses_tls && tls_names_files(&config->tls))
        return conf_refuse(check, "tls", "TLS needs a URL that starts with rediss://");
    if (config->username && !config->password)
        return conf_refuse(check, "username", "it needs password or password_file");
    return true;
}

static bool check_sentinel(void *section, struct conf_check *check)
{
    const struct redis_sentinel_config *sentinel = section;
    if (!sentinel->master != !sentinel->addresses.count)
        return conf_refuse(check, NULL, "master and addresses go together");
    VEC_FOREACH (text, &sentinel->addresses) {
        struct redis_address address;
        if (strchr(*text, '@') || !redis_parse_address(span_of(*text), SENTINEL_PORT, &address))
            return conf_refuse(check, "addresses", "expected host:port");
        free((char *)address.host);
    }
    return true;
}

static const struct conf_table sentinel_table =
    CONF_TABLE(struct redis_sentinel_config, check_sentinel,
               {"master", CONF_AT(struct redis_sentinel_config, master, CONF_STRING),
                .help = "The name by which the Sentinels know the master."},
               {"addresses", CONF_AT(struct redis_sentinel_config, addresses, CONF_LIST),
                .help = "The Sentinels, as host:port."},
               {"username", CONF_AT(struct redis_sentinel_config, username, CONF_STRING),
                .help = "The user at the Sentinels."},
               {"password", CONF_AT(struct redis_sentinel_config, password, CONF_SECRET),
                .help = "The password at the Sentinels."});

const struct conf_table redis_table =
    CONF_TABLE(struct redis_config, check_redis,
               {"url", CONF_AT(struct redis_config, url, CONF_SECRET), .fallback = "redis://localhost:6379",
                .help = "`redis://HOST:PORT/DATABASE`, `rediss://` for TLS, or `unix:///PATH?db=DATABASE`."},
               {"username", CONF_AT(struct redis_config, username, CONF_STRING), .help = "The ACL user."},
               {"password", CONF_AT(struct redis_config, password, CONF_SECRET), .help = "The password."},
               {"tls", CONF_AT(struct redis_config, tls, CONF_SECTION), .table = &tls_table,
                .help = "For a `rediss://` URL."},
               {"sentinel", CONF_AT(struct redis_config, sentinel, CONF_SECTION), .table = &sentinel_table,
                .help = "Asks Sentinels where the master is, in place of the URL's host and port."},
               {"ttl", CONF_AT(struct redis_config, ttl, CONF_DURATION), .fallback = "7d", .min = SECONDS,
                .max = 3650 * DAYS, .help = "How long the ledger remembers an idle file or an event id."},
               {"timeout", CONF_AT(struct redis_config, timeout, CONF_DURATION), .fallback = "5s", .min = 100,
                .max = MINUTES, .help = "How long to wait for a connection or an answer."});

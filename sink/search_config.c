/* The `elasticsearch` section. Its messages quote no URL and no header, which may hold secrets. */
#include "common/clock.h"
#include "sink/index_name.h"
#include "sink/search.h"

#include <curl/curl.h>

/* Returns NULL where the URL lacks the part. */
static const char *url_part(CURLU *url, CURLUPart part, unsigned flags, struct conf_check *check)
{
    char *text = NULL;
    return curl_url_get(url, part, &text, flags) == CURLUE_OK ? conf_own(check, text, curl_free) : NULL;
}

static bool same_or_unset(const char **setting, const char *value)
{
    if (!*setting)
        *setting = value;
    return !value || strcmp(*setting, value) == 0;
}

static void free_url(void *url)
{
    curl_url_cleanup(url);
}

/* Moves a login out of the URL, so that what remains may be logged. */
static bool take_url(struct search_config *config, const char **text, struct conf_check *check)
{
    CURLU *url = conf_own(check, allocated(curl_url()), free_url);
    bool secure = strncasecmp(*text, "https://", 8) == 0;
    if ((!secure && strncasecmp(*text, "http://", 7) != 0) || strpbrk(*text, "?#") ||
        curl_url_set(url, CURLUPART_URL, *text, 0) != CURLUE_OK ||
        strchr(url_part(url, CURLUPART_PATH, 0, check), '@'))
        return conf_refuse(check, "urls", "expected http://HOST:PORT or https://HOST:PORT");
    if (!secure && tls_names_files(&config->tls))
        return conf_refuse(check, "tls", "TLS needs URLs that start with https://");
    if (!same_or_unset(&config->username, url_part(url, CURLUPART_USER, CURLU_URLDECODE, check)) ||
        !same_or_unset(&config->password, url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE, check)))
        return conf_refuse(check, "urls", "all URLs share one login; give it under username and password");
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    char *bare = allocated((char *)url_part(url, CURLUPART_URL, 0, check));
    for (size_t len = strlen(bare); bare[len - 1] == '/'; len--)
        bare[len - 1] = '\0';
    *text = bare;
    return true;
}

static bool check_search(void *section, struct conf_check *check)
{
    struct search_config *config = section;
    if (!config->urls.count)
        return conf_refuse(check, "urls", "name at least one");
    VEC_FOREACH (url, &config->urls)
        if (!take_url(config, url, check))
            return false;
    if (!config->username != !config->password)
        return conf_refuse(check, "username", "username and password go together");
    if (config->api_key && (config->username || strpbrk(config->api_key, "\r\n")))
        return conf_refuse(check, "api_key", "expected one line, and no username beside it");
    VEC_FOREACH (header, &config->headers)
        if (strpbrk(header->name, ": \r\n") || strpbrk(header->value, "\r\n"))
            return conf_refuse(check, "headers", "expected `Name: value`, each on one line");
    const char *fault = index_pattern_fault(config->index);
    return !fault || conf_refuse(check, "index", "%s", fault);
}

const struct conf_table search_table = CONF_TABLE(
    struct search_config, check_search,
    {"urls", CONF_AT(struct search_config, urls, CONF_LIST), .fallback = "http://localhost:9200",
     .help = "Nodes of one Elasticsearch or OpenSearch cluster. A lane moves to the next after a fault."},
    {"username", CONF_AT(struct search_config, username, CONF_STRING), .help = "The user, for basic auth."},
    {"password", CONF_AT(struct search_config, password, CONF_SECRET), .help = "The user's password."},
    {"api_key", CONF_AT(struct search_config, api_key, CONF_SECRET),
     .help = "An API key in its encoded form, in place of a user."},
    {"headers", CONF_AT(struct search_config, headers, CONF_PAIRS), .help = "Added to every request."},
    {"tls", CONF_AT(struct search_config, tls, CONF_SECTION), .table = &tls_table, .help = "For https URLs."},
    {"index", CONF_AT(struct search_config, index, CONF_STRING), .fallback = "logs-{source}-default",
     .help = "The data stream, alias or index. `{source}` and `{topic}` are filled in, in lower case."},
    {"data_stream", CONF_AT(struct search_config, data_stream, CONF_BOOL), .fallback = "true",
     .help = "Whether an index that does not exist yet is made a data stream, or else a plain index."},
    {"install_template", CONF_AT(struct search_config, install_template, CONF_BOOL), .fallback = "true",
     .help = "Whether the sink installs its index template. Turn it off to use your own."},
    {"pipeline", CONF_AT(struct search_config, pipeline, CONF_STRING),
     .help = "An ingest pipeline for every document. It must leave `_id` and `_index` alone."},
    {"gzip", CONF_AT(struct search_config, gzip, CONF_BOOL), .fallback = "false",
     .help = "Whether to compress requests, which costs several times the sink's other work."},
    {"bulk_size", CONF_AT(struct search_config, bulk_size, CONF_SIZE), .fallback = "2MiB", .min = 16 * KIB,
     .max = 64 * MIB, .help = "The size of a bulk request. The sink's memory grows with it."},
    {"linger", CONF_AT(struct search_config, linger, CONF_DURATION), .fallback = "250ms", .max = MINUTES,
     .help = "The time between a lane's batches while they are not full."},
    {"timeout", CONF_AT(struct search_config, timeout, CONF_DURATION), .fallback = "90s", .min = 100,
     .max = HOURS, .help = "The deadline of one request."},
    {"lookup_patience", CONF_AT(struct search_config, lookup_patience, CONF_DURATION), .fallback = "5m",
     .help = "How long lookups may fail, on a cluster that answers, before documents in doubt are indexed."});

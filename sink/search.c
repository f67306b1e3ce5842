#include "sink/search.h"

#include "common/clock.h"
#include "common/escape.h"
#include "common/json.h"

#include <assert.h>
#include <curl/curl.h>
#define ZLIB_CONST
#include <zlib.h>

#define CONNECT_TIMEOUT (5 * SECONDS)
#define REPLY_MAX (64 * MIB)
#define BUFFER_KEPT MIB
#define GZIP_FROM KIB
#define GZIP_WINDOW (16 + MAX_WBITS)
#define REASON_MAX 300

struct search {
    const struct search_config *config;
    const atomic_bool *abandon;
    CURL *curl;
    struct curl_slist *headers[2]; /* plain and compressed */
    size_t url_number;
    struct span unsent;
    struct buf packed;
    struct buf reply;
    bool from_elasticsearch;
    char fault_text[CURL_ERROR_SIZE];
};

/* The body goes through a callback, and cannot be rewound, because libcurl would otherwise send it again by
 * itself when a reused connection dies. That may double documents, which only a lookup can prevent. */
static size_t give_body(char *out, size_t size, size_t count, void *context)
{
    struct search *search = context;
    size_t len = MIN(size * count, search->unsent.len);
    if (len)
        memcpy(out, search->unsent.data, len);
    search->unsent = span_after(search->unsent, len);
    return len;
}

static int refuse_rewind(void *context, curl_off_t offset, int origin)
{
    (void)context, (void)offset, (void)origin;
    return CURL_SEEKFUNC_FAIL;
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct search *search = context;
    if (search->reply.len + size * count > REPLY_MAX)
        return 0;
    buf_add(&search->reply, (struct span){data, size * count});
    return size * count;
}

static size_t take_header(char *data, size_t size, size_t count, void *context)
{
    struct search *search = context;
    struct span name = SPAN("X-Elastic-Product:");
    search->from_elasticsearch |= size * count > name.len && strncasecmp(data, name.data, name.len) == 0;
    return size * count;
}

static int is_abandoned(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct search *search = context;
    return search->abandon && *search->abandon;
}

static struct curl_slist *with_header(struct curl_slist *headers, const char *name, const char *prefix,
                                      const char *value)
{
    AUTO_FREE char *line = xasprintf("%s: %s%s", name, prefix, value);
    return allocated(curl_slist_append(headers, line));
}

static struct curl_slist *make_headers(const struct search_config *config, bool compressed)
{
    struct curl_slist *headers = allocated(curl_slist_append(NULL, "Expect:"));
    headers = with_header(headers, "Content-Type", "", "application/json");
    if (compressed)
        headers = with_header(headers, "Content-Encoding", "", "gzip");
    if (config->api_key)
        headers = with_header(headers, "Authorization", "ApiKey ", config->api_key);
    VEC_FOREACH (header, &config->headers)
        headers = with_header(headers, header->name, "", header->value);
    return headers;
}

static void set_security(CURL *curl, const struct search_config *config)
{
    if (config->username) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, config->username);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, config->password);
    }
    if (config->tls.ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, config->tls.ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLCERT, config->tls.cert_file);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, config->tls.key_file);
    /* Without a password OpenSSL would ask the terminal for one. */
    curl_easy_setopt(curl, CURLOPT_KEYPASSWD, config->tls.key_password ? config->tls.key_password : "");
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, config->tls.verify ? 1L : 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, config->tls.verify ? 2L : 0L);
}

static void set_transfer(struct search *search)
{
    CURL *curl = search->curl;
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "logonce/" LOGONCE_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)search->config->timeout);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)(128 * KIB));
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, search->fault_text);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_body);
    curl_easy_setopt(curl, CURLOPT_READDATA, search);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, refuse_rewind);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, search);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, search);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_abandoned);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, search);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

struct search *search_new(const struct search_config *config, size_t first_url, const atomic_bool *abandon)
{
    struct search *search = xmalloc(sizeof *search);
    *search = (struct search){.config = config,
                              .abandon = abandon,
                              .curl = allocated(curl_easy_init()),
                              .headers = {make_headers(config, false), make_headers(config, true)},
                              .url_number = first_url};
    set_transfer(search);
    set_security(search->curl, config);
    return search;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    curl_easy_cleanup(search->curl);
    curl_slist_free_all(search->headers[0]);
    curl_slist_free_all(search->headers[1]);
    buf_free(&search->packed);
    buf_free(&search->reply);
    free(search);
}

static struct span gzipped(struct buf *out, struct span body)
{
    z_stream stream = {.next_in = (const Bytef *)body.data, .avail_in = (uInt)body.len};
    int result = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY);
    assert(result == Z_OK);
    out->len = 0;
    stream.avail_out = (uInt)deflateBound(&stream, body.len);
    stream.next_out = (Bytef *)buf_reserve(out, stream.avail_out);
    result = deflate(&stream, Z_FINISH);
    assert(result == Z_STREAM_END);
    out->len = stream.total_out;
    deflateEnd(&stream);
    return buf_span(out);
}

static enum search_fault fault_of(const struct search *search, CURLcode code, struct span body)
{
    long header_bytes = 0;
    curl_easy_getinfo(search->curl, CURLINFO_REQUEST_SIZE, &header_bytes);
    if (!header_bytes && search->unsent.len == body.len)
        return SEARCH_NOT_SENT;
    return code == CURLE_OPERATION_TIMEDOUT || code == CURLE_ABORTED_BY_CALLBACK ? SEARCH_TIMED_OUT
                                                                                 : SEARCH_HUNG_UP;
}

static const char *advice_for(const struct search *search, CURLcode code)
{
    if (tls_alert_wants_certificate(search->fault_text))
        return TLS_CLIENT_CERTIFICATE_ADVICE;
    if (code != CURLE_PEER_FAILED_VERIFICATION)
        return NULL;
    /* libcurl compares host names itself, and has no code for that. */
    long verdict = 0;
    curl_easy_getinfo(search->curl, CURLINFO_SSL_VERIFYRESULT, &verdict);
    return tls_certificate_advice(strstr(search->fault_text, "subject name") ? TLS_OTHER_HOST_NAME
                                                                             : (int)verdict);
}

static struct search_reply ask_one(struct search *search, const char *path, struct span body)
{
    const struct conf_list *urls = &search->config->urls;
    struct search_reply reply = {.server = urls->items[search->url_number % urls->count], .body = SPAN("")};
    AUTO_FREE char *url = xasprintf("%s%s", reply.server, path);
    curl_easy_setopt(search->curl, CURLOPT_URL, url);
    if (search->reply.room > BUFFER_KEPT)
        buf_free(&search->reply);
    search->reply.len = 0;
    search->unsent = body;
    search->from_elasticsearch = false;
    CURLcode code = curl_easy_perform(search->curl);
    long status = 0;
    curl_easy_getinfo(search->curl, CURLINFO_RESPONSE_CODE, &status);
    /* A server may refuse a body and hang up while it is still arriving. */
    if (code == CURLE_OK || status == 413) {
        reply.status = (int)status;
        reply.body = buf_span(&search->reply);
        reply.from_elasticsearch = search->from_elasticsearch;
    } else {
        reply.fault = fault_of(search, code, body);
        reply.advice = advice_for(search, code);
        reply.fault_text = code == CURLE_SEND_FAIL_REWIND ? "the connection was closed without an answer"
                           : search->fault_text[0]        ? search->fault_text
                                                          : curl_easy_strerror(code);
    }
    if (reply.fault || reply.status > 501)
        search->url_number++;
    return reply;
}

struct search_reply search_request(struct search *search, const char *method, const char *path,
                                   struct span body)
{
    bool compressed = search->config->gzip && body.len >= GZIP_FROM;
    body = compressed ? gzipped(&search->packed, body) : body.len ? body : SPAN("");
    curl_easy_setopt(search->curl, CURLOPT_HTTPHEADER, search->headers[compressed]);
    curl_easy_setopt(search->curl, CURLOPT_HTTPGET, 1L);
    if (body.len || method[0] == 'P') {
        curl_easy_setopt(search->curl, CURLOPT_POST, 1L);
        curl_easy_setopt(search->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len);
    }
    curl_easy_setopt(search->curl, CURLOPT_NOBODY, strcmp(method, "HEAD") == 0 ? 1L : 0L);
    curl_easy_setopt(search->curl, CURLOPT_CUSTOMREQUEST, method);
    for (size_t tried = 1;; tried++) {
        struct search_reply reply = ask_one(search, path, body);
        if (reply.fault != SEARCH_NOT_SENT || tried == search->config->urls.count)
            return reply;
    }
}

static void add_string(struct span object, struct span name, const char *separator, struct buf *out)
{
    struct json_value value;
    if (!json_find(object, name, &value) || value.type != JSON_STRING)
        return;
    buf_add(out, span_of(separator));
    size_t start = out->len;
    json_unescape(out, &value);
    if (out->len - start > REASON_MAX)
        out->len = start + utf8_boundary(out->data + start, REASON_MAX);
}

void search_add_error(struct span error, struct buf *out)
{
    add_string(error, SPAN("type"), "", out);
    add_string(error, SPAN("reason"), ": ", out);
    add_string(error, SPAN("caused_by.reason"), ": ", out);
}

void search_explain(const struct search_reply *reply, struct buf *out)
{
    if (reply->fault) {
        buf_printf(out, "%s: %s%s%s", reply->server, reply->fault_text, reply->advice ? ": " : "",
                   span_of(reply->advice).data);
        return;
    }
    buf_printf(out, "%s answered %d", reply->server, reply->status);
    struct json_value error;
    if (json_find(reply->body, SPAN("error"), &error) && error.type == JSON_OBJECT) {
        buf_add_char(out, ' ');
        search_add_error(error.raw, out);
    } else {
        add_string(reply->body, SPAN("error"), " ", out);
    }
    if (reply->status == 401)
        buf_add(out, SPAN(" (check elasticsearch.username and password, or api_key)"));
}

void search_add_escaped(struct buf *out, const char *text)
{
    char *escaped = allocated(curl_easy_escape(NULL, text, 0));
    buf_add(out, span_of(escaped));
    curl_free(escaped);
}

/* An HTTP client for Elasticsearch and OpenSearch. A client belongs to one thread. */
#pragma once

#include "common/tls.h"

#include <stdatomic.h>

struct search_config {
    struct conf_list urls; /* once loaded, without login and final slash */
    const char *username;
    const char *password;
    const char *api_key;
    struct conf_pairs headers;
    struct tls_config tls;
    const char *index;
    bool data_stream;
    bool install_template;
    const char *pipeline;
    bool gzip;
    int64_t bulk_size;
    int64_t linger;
    int64_t timeout;
    int64_t lookup_patience;
};

extern const struct conf_table search_table;

enum search_fault {
    SEARCH_ANSWERED,
    SEARCH_NOT_SENT, /* the server cannot have applied it */
    SEARCH_HUNG_UP,  /* this and the next: it may have */
    SEARCH_TIMED_OUT,
};

/* Valid until the client's next request. */
struct search_reply {
    enum search_fault fault;
    int status; /* 0 unless answered */
    struct span body;
    bool from_elasticsearch; /* by its product header, which OpenSearch and old versions lack */
    const char *server;      /* the URL asked, which holds no secret */
    const char *fault_text;
    const char *advice; /* or NULL */
};

struct search;

/* Borrows `config`. Starts with URL number `first_url`. Setting `*abandon`, which may be NULL, ends a request
 * within about a second. The first call comes before any thread starts. */
struct search *search_new(const struct search_config *config, size_t first_url, const atomic_bool *abandon);
void search_free(struct search *search);

/* `path` starts with a slash. A URL that cannot be reached is passed over for the next one, and after any
 * other fault the next request goes there. Nothing that may have arrived is ever sent again. */
struct search_reply search_request(struct search *search, const char *method, const char *path,
                                   struct span body);

static inline bool search_succeeded(const struct search_reply *reply)
{
    return reply->status / 100 == 2;
}

/* Appends what went wrong: "http://host:9200 answered 403 security_exception: ...". */
void search_explain(const struct search_reply *reply, struct buf *out);

/* Appends the type and the reason of a reply's or an item's `error` value. */
void search_add_error(struct span error, struct buf *out);

/* Appends text as one part of a URL. */
void search_add_escaped(struct buf *out, const char *text);

/* Trying Elasticsearch's nodes and privileges, storing nothing. */
#include "common/json.h"
#include "sink/admin/admin.h"
#include "sink/target.h"
#include "sink/template.h"

#define SUBJECT "elasticsearch"
#define TEMPLATE_ADVICE "so run logonce-sink setup once, as a user who may"

static bool try_node(struct checkup *checkup, struct search_config config, const char **url)
{
    config.urls = (struct conf_list){url, 1};
    struct search *search = search_new(&config, 0, NULL);
    struct template_options server = {0};
    AUTO_BUF cause = {0};
    bool answers = detect_server(search, &server, &cause);
    if (!answers)
        checkup_add(checkup, FINDING_FAILED, SUBJECT, "%s", buf_text(&cause));
    else if (server.major)
        checkup_add(checkup, FINDING_OK, SUBJECT, "%s is %s %d.%d", *url,
                    server.opensearch ? "OpenSearch" : "Elasticsearch", server.major, server.minor);
    else
        checkup_add(checkup, FINDING_OK, SUBJECT, "%s answers", *url);
    search_free(search);
    return answers;
}

static void judge_index_privileges(struct checkup *checkup, const struct json_value *index,
                                   struct span granted)
{
    AUTO_FREE char *subject = xasprintf("index %.*s", SPAN_ARG(json_inside(index)));
    AUTO_BUF missing = {0};
    struct json_reader reader = json_members(granted);
    for (struct json_value privilege, has; json_next_member(&reader, &privilege, &has);)
        if (!span_equal(has.raw, SPAN("true")))
            buf_printf(&missing, "%s%.*s", missing.len ? ", " : "", SPAN_ARG(json_inside(&privilege)));
    if (missing.len)
        checkup_add(checkup, FINDING_FAILED, subject, "this user lacks index privileges; grant %s on it",
                    buf_text(&missing));
    else
        checkup_add(checkup, FINDING_OK, subject, "this user may write, refresh and search it");
}

/* Returns false if the server cannot say: it is OpenSearch, or its security is off. */
static bool ask_privileges(struct checkup *checkup, struct search *search, const struct search_config *config,
                           const struct index_patterns *patterns)
{
    AUTO_BUF question = {0};
    buf_add(&question, SPAN("{\"cluster\":[\"manage_index_templates\"],\"index\":[{\"names\":"));
    index_patterns_add_json(patterns, &question);
    buf_add(&question,
            SPAN(",\"privileges\":[\"create_doc\",\"auto_configure\",\"read\",\"maintenance\"]}]}"));
    struct search_reply reply =
        search_request(search, "GET", "/_security/user/_has_privileges", buf_span(&question));
    struct json_value found;
    if (!search_succeeded(&reply) || !json_find(reply.body, SPAN("index"), &found))
        return false;
    struct json_reader reader = json_members(found.raw);
    for (struct json_value index, granted; json_next_member(&reader, &index, &granted);)
        judge_index_privileges(checkup, &index, granted.raw);
    if (config->install_template && json_find(reply.body, SPAN("cluster.manage_index_templates"), &found) &&
        !span_equal(found.raw, SPAN("true")))
        checkup_add(checkup, FINDING_WARNING, "template", "this user may not install it, " TEMPLATE_ADVICE);
    return true;
}

static bool is_denial(const struct search_reply *reply)
{
    return reply->fault || reply->status == 401 || reply->status == 403 ||
           memmem(reply->body.data, reply->body.len, "security_exception", strlen("security_exception"));
}

static void try_index(struct checkup *checkup, struct search *search, const char *pattern)
{
    /* The document is no JSON, and require_alias keeps the request from making an index. */
    static const struct {
        const char *action, *path, *body, *advice;
    } trials[] = {
        {"write", "_bulk?require_alias=true", "{\"create\":{}}\n-\n",
         "grant bulk writes and creating the index"},
        {"refresh", "_refresh?ignore_unavailable=true", "", "grant refreshing, which lookups need"},
        {"search", "_search?ignore_unavailable=true&size=0", "", "grant reading, which lookups need"},
    };
    AUTO_FREE char *subject = xasprintf("index %s", pattern);
    AUTO_FREE char *name = xstrdup(pattern);
    for (char *star; (star = strchr(name, '*'));)
        *star = 'x';
    bool allowed = true;
    for (size_t i = 0; i < LENGTH_OF(trials); i++) {
        AUTO_FREE char *path = xasprintf("/%s/%s", name, trials[i].path);
        struct search_reply reply = search_request(search, "POST", path, span_of(trials[i].body));
        /* Only a write has an error to hope for. */
        if (is_denial(&reply) || (!search_succeeded(&reply) && !(*trials[i].body && reply.status == 400))) {
            checkup_add_reply(checkup, FINDING_FAILED, subject, trials[i].action, &reply,
                              reply.status == 403 ? trials[i].advice : "");
            allowed = false;
        }
    }
    if (allowed)
        checkup_add(checkup, FINDING_OK, subject, "requests to write, refresh and search it are let in");
}

static void try_templates(struct checkup *checkup, struct search *search)
{
    struct search_reply reply =
        search_request(search, "GET", "/_index_template/logonce-*?filter_path=-*", SPAN(""));
    if (is_denial(&reply))
        checkup_add(checkup, FINDING_WARNING, "template", "this user may not manage it, " TEMPLATE_ADVICE);
}

static void try_pipeline(struct checkup *checkup, struct search *search, const char *pipeline)
{
    AUTO_BUF path = {0};
    buf_add(&path, SPAN("/_ingest/pipeline/"));
    search_add_escaped(&path, pipeline);
    AUTO_FREE char *subject = xasprintf("pipeline %s", pipeline);
    struct search_reply reply = search_request(search, "GET", buf_text(&path), SPAN(""));
    if (search_succeeded(&reply))
        checkup_add(checkup, FINDING_OK, subject, "it exists");
    else if (reply.status == 404)
        checkup_add(checkup, FINDING_FAILED, subject,
                    "it does not exist; create it, or remove elasticsearch.pipeline");
    else
        checkup_add_reply(checkup, FINDING_WARNING, subject, "see whether it exists", &reply, "");
}

void check_search(struct checkup *checkup, const struct sink_config *config)
{
    struct search_config settings = config->elasticsearch;
    settings.timeout = MIN(settings.timeout, ADMIN_REQUEST_TIMEOUT);
    const char **working = NULL;
    VEC_FOREACH (url, &settings.urls)
        working = try_node(checkup, settings, url) ? url : working;
    if (!settings.tls.verify)
        checkup_add(checkup, FINDING_WARNING, SUBJECT,
                    "certificates are not checked; remove elasticsearch.tls.verify");
    if (!working)
        return;
    settings.urls = (struct conf_list){working, 1};
    struct search *search = search_new(&settings, 0, NULL);
    CLEANUP(index_patterns_free) struct index_patterns patterns = index_patterns_of(config, NULL);
    if (!ask_privileges(checkup, search, &settings, &patterns)) {
        VEC_FOREACH (pattern, &patterns.list)
            try_index(checkup, search, *pattern);
        if (settings.install_template)
            try_templates(checkup, search);
    }
    if (settings.pipeline)
        try_pipeline(checkup, search, settings.pipeline);
    search_free(search);
}

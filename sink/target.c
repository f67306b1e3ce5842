#include "sink/target.h"

#include "common/clock.h"
#include "common/hash.h"
#include "common/json.h"
#include "sink/template.h"

/* A write without the template would make a plain index with guessed mappings, so it is looked for often:
 * this long apart, over all targets together. */
#define TEMPLATE_CHECK_SPACING 200
#define TEMPLATE_CHECK_EVERY_MAX (10 * SECONDS)

struct target *targets_get(struct targets *targets, struct span name)
{
    pthread_mutex_lock(&targets->lock);
    struct target *target = map_get(&targets->by_name, name);
    if (!target) {
        target = xcalloc(1, sizeof *target);
        target->name = map_put(&targets->by_name, name, target)->key;
        target->name_hash = hash_bytes(name, 0);
        targets->count++;
    }
    pthread_mutex_unlock(&targets->lock);
    return target;
}

void targets_free(struct targets *targets)
{
    map_clear(&targets->by_name, free);
}

bool detect_server(struct search *search, struct template_options *options, struct buf *cause)
{
    struct search_reply reply = search_request(search, "GET", "/", SPAN(""));
    /* A user with few privileges may not ask, and then the header has to do. */
    if (reply.fault || reply.status == 401 || reply.status == 429 || reply.status >= 500) {
        buf_add(cause, SPAN("cannot reach Elasticsearch: "));
        search_explain(&reply, cause);
        return false;
    }
    struct json_value number;
    bool has_version = json_find(reply.body, SPAN("version.number"), &number) && number.type == JSON_STRING;
    options->opensearch = has_version ? memmem(reply.body.data, reply.body.len, "opensearch", 10) != NULL
                                      : !reply.from_elasticsearch;
    if (has_version) {
        char *rest;
        options->major = (int)strtol(json_inside(&number).data, &rest, 10);
        options->minor = *rest == '.' ? (int)strtol(rest + 1, NULL, 10) : 0;
    }
    return true;
}

struct search_reply put_template(struct search *search, const char *name, struct template_options *options)
{
    AUTO_FREE char *path = xasprintf("/_index_template/%s", name);
    for (;;) {
        AUTO_BUF body = {0};
        template_body(options, &body);
        struct search_reply reply = search_request(search, "PUT", path, buf_span(&body));
        if (reply.status != 400 || !template_adapt(options, reply.body))
            return reply;
    }
}

/* The pattern is the one index, so that no other shipper's streams get this mapping. */
static bool install(struct target *target, const struct sink_config *config, struct search *search,
                    struct buf *cause)
{
    struct template_options options = {.kind = config->elasticsearch.data_stream ? TEMPLATE_DATA_STREAM
                                                                                 : TEMPLATE_INDEX,
                                       .patterns = {(const char *[]){target->name}, 1},
                                       .priority = TEMPLATE_PRIORITY,
                                       .parsers = &config->parsers};
    if (!detect_server(search, &options, cause))
        return false;
    AUTO_FREE char *name = xasprintf("logonce-%s", target->name);
    struct search_reply reply = put_template(search, name, &options);
    if (search_succeeded(&reply))
        return true;
    /* A 403 is also what a read-only cluster answers. */
    if (reply.status == 403 && !memmem(reply.body.data, reply.body.len, "cluster_block", 13)) {
        if (!atomic_exchange(&target->template_forbidden, true))
            log_info(
                "this user may not install the template for %s, so `logonce-sink setup` must have done so",
                target->name);
        return true;
    }
    buf_printf(cause, "cannot install the template for %s: ", target->name);
    search_explain(&reply, cause);
    if (reply.status == 400)
        buf_add(cause, SPAN(" (see elasticsearch.data_stream and install_template)"));
    return false;
}

static void warn_of_plain_index(const struct target *target, struct search *search)
{
    AUTO_FREE char *path = xasprintf("/_resolve/index/%s?filter_path=indices.name", target->name);
    struct search_reply reply = search_request(search, "GET", path, SPAN(""));
    struct json_value indices;
    if (search_succeeded(&reply) && json_find(reply.body, SPAN("indices"), &indices) && indices.raw.len > 2)
        log_warn(
            "%s is a plain index, not a data stream, and may have been made while its template was gone; "
            "to mend that, delete it and run `logonce-sink replay`",
            target->name);
}

static bool template_is_gone(const struct target *target, struct search *search)
{
    AUTO_FREE char *path = xasprintf("/_index_template/logonce-%s?local=true&filter_path=-*", target->name);
    return search_request(search, "GET", path, SPAN("")).status == 404;
}

bool target_prepare(struct targets *targets, struct target *target, const struct sink_config *config,
                    struct search *search, struct buf *cause)
{
    int64_t now = clock_now();
    int64_t seen_at = target->template_seen_at;
    int64_t check_every = MIN(TEMPLATE_CHECK_SPACING * (int64_t)targets->count, TEMPLATE_CHECK_EVERY_MAX);
    if (!config->elasticsearch.install_template || target->template_forbidden ||
        (seen_at && now - seen_at < check_every))
        return true;
    if (!seen_at || template_is_gone(target, search)) {
        if (!install(target, config, search, cause))
            return false;
        if (seen_at)
            log_warn("the template for %s had gone, and was installed again", target->name);
        if (seen_at && config->elasticsearch.data_stream)
            warn_of_plain_index(target, search);
    }
    target->template_seen_at = now;
    return true;
}

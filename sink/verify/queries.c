/* What `verify` asks of the index. */
#include "sink/parse/parsed.h"
#include "sink/verify/audit.h"

#include <inttypes.h>

struct span raw_at(struct span object, const char *path)
{
    struct json_value value;
    return json_find(object, span_of(path), &value) ? value.raw : SPAN("");
}

/* Aggregations give doubles, which hold any offset exactly. A bracket or comma follows, and stops strtod. */
int64_t number_of(const struct json_value *value)
{
    double number = strtod(value->raw.data + (value->type == JSON_STRING), NULL);
    return number > -1e18 && number < 1e18 ? (int64_t)number : 0;
}

int64_t number_at(struct span object, const char *path, int64_t otherwise)
{
    struct json_value value;
    return json_find(object, span_of(path), &value) && value.type != JSON_NULL ? number_of(&value)
                                                                               : otherwise;
}

bool audit_request(struct audit *audit, const char *method, const char *action, struct span body,
                   struct span *reply)
{
    AUTO_BUF path = {0};
    buf_add_char(&path, '/');
    search_add_escaped(&path, audit->scope.indices);
    buf_printf(&path, "/%s&ignore_unavailable=true", action);
    struct search_reply answer = search_request(audit->search, method, buf_text(&path), body);
    struct json_value whole;
    *reply = answer.body;
    if (search_succeeded(&answer) && json_parse(*reply, &whole) && !number_at(*reply, "_shards.failed", 0) &&
        !span_equal(raw_at(*reply, "timed_out"), SPAN("true")))
        return true;
    buf_printf(&audit->error, "cannot read %s: ", audit->scope.indices);
    if (search_succeeded(&answer))
        buf_printf(&audit->error, "%s gave an incomplete answer; are all shards up?", answer.server);
    else
        search_explain(&answer, &audit->error);
    return false;
}

bool audit_search(struct audit *audit, struct buf *body, const char *kept, struct span *reply)
{
    AUTO_FREE char *action = xasprintf("_search?allow_partial_search_results=false&request_cache=false&"
                                       "filter_path=timed_out,_shards.failed,%s",
                                       kept);
    bool answered = audit_request(audit, "POST", action, buf_span(body), reply);
    buf_free(body);
    return answered;
}

static void add_wildcard(struct buf *out, const char *field, const char *pattern, const char *suffix)
{
    AUTO_FREE char *whole = xasprintf("%s%s", pattern, suffix);
    buf_printf(out, "{\"wildcard\":{\"%s\":", field);
    value_write(out, text_value(span_of(whole)));
    buf_add(out, SPAN("}}"));
}

/* Filebeat's documents have an offset too, but only ours have a span. */
#define IS_OURS "{\"exists\":{\"field\":\"log.span\"}}"

void add_scope_query(struct buf *out, const struct scope *scope)
{
    buf_add(out, SPAN("{\"bool\":{\"filter\":[" IS_OURS));
    if (scope->host) {
        buf_add_char(out, ',');
        add_wildcard(out, "host.name", scope->host, "");
    }
    if (scope->path) {
        buf_add(out, SPAN(",{\"bool\":{\"should\":["));
        add_wildcard(out, "log.file.path", scope->path, "");
        buf_add_char(out, ',');
        add_wildcard(out, "log.file.path", scope->path, "/*");
        buf_add(out, SPAN("]}}"));
    }
    if (scope->since_ms)
        buf_printf(out, ",{\"range\":{\"@timestamp\":{\"format\":\"epoch_millis\",\"gte\":%" PRId64 "}}}",
                   scope->since_ms);
    if (scope->until_ms != NO_LIMIT)
        buf_printf(out, ",{\"range\":{\"@timestamp\":{\"format\":\"epoch_millis\",\"lte\":%" PRId64 "}}}",
                   scope->until_ms);
    buf_add(out, SPAN("]}}"));
}

void add_slice_query(struct buf *out, const char *id, struct range offsets)
{
    buf_printf(out, "{\"bool\":{\"filter\":[{\"term\":{\"log.file.id\":\"%s\"}}", id);
    if (offsets.start > 0 || offsets.end != NO_LIMIT)
        buf_printf(out, ",{\"range\":{\"log.offset\":{\"gte\":%" PRId64 ",\"lt\":%" PRId64 "}}}",
                   offsets.start, offsets.end);
    buf_add(out, SPAN("]}}"));
}

static bool find_document(struct audit *audit, const char *id, struct range offsets, bool last,
                          struct span *hit)
{
    struct buf body = {0};
    buf_printf(
        &body,
        "{\"size\":1,\"track_total_hits\":false,\"_source\":[\"host.name\",\"log.file.path\",\"log.offset\"],"
        "\"sort\":{\"log.offset\":{\"order\":\"%s\",\"unmapped_type\":\"long\"}},\"query\":",
        last ? "desc" : "asc");
    add_slice_query(&body, id, offsets);
    buf_add_char(&body, '}');
    struct span reply;
    if (!audit_search(audit, &body, "hits.hits", &reply))
        return false;
    struct json_reader hits = json_elements(raw_at(reply, "hits.hits"));
    struct json_value first;
    *hit = json_next_element(&hits, &first) ? first.raw : SPAN("");
    return true;
}

bool find_offset(struct audit *audit, const char *id, struct range offsets, bool last, int64_t *offset)
{
    struct span hit;
    if (!find_document(audit, id, offsets, last, &hit))
        return false;
    *offset = number_at(hit, "_source.log.offset", *offset);
    return true;
}

static void take_name(char **name, struct span object, const char *path)
{
    struct json_value value;
    if (!json_find(object, span_of(path), &value) || value.type != JSON_STRING)
        return;
    struct buf text = {0};
    json_unescape(&text, &value);
    free(*name);
    *name = buf_text(&text);
}

bool find_names(struct audit *audit, const char *id, struct file_names *names)
{
    struct span hit;
    if (!find_document(audit, id, (struct range){0, NO_LIMIT}, false, &hit))
        return false;
    take_name(&names->host, hit, "_source.host.name");
    take_name(&names->path, hit, "_source.log.file.path");
    take_name(&names->index, hit, "_index");
    return true;
}

#include "sink/admin/admin.h"

#include "common/escape.h"
#include "sink/index_name.h"

static void add_distinct(struct index_patterns *patterns, struct buf *name)
{
    VEC_FOREACH (known, &patterns->list)
        if (strcmp(*known, buf_text(name)) == 0)
            return;
    VEC_PUSH(&patterns->list, xstrdup(buf_text(name)));
}

struct index_patterns index_patterns_of(const struct sink_config *config, const char *sources)
{
    struct index_patterns patterns = {0};
    VEC_FOREACH (topic, &config->kafka.topics) {
        const char *rest = sources ? sources : "";
        do {
            AUTO_BUF name = {0};
            struct span source = {rest, strcspn(rest, ", ")};
            if (sources || !strstr(topic->index, "{source}"))
                index_name(topic->index, source, span_of(topic->name), &name);
            else
                index_wildcard(topic->index, &name);
            add_distinct(&patterns, &name);
            rest += source.len + strspn(rest + source.len, ", ");
        } while (*rest);
    }
    return patterns;
}

void index_patterns_free(struct index_patterns *patterns)
{
    VEC_FOREACH (pattern, &patterns->list)
        free(*pattern);
    VEC_FREE(&patterns->list);
}

void index_patterns_add_json(const struct index_patterns *patterns, struct buf *out)
{
    VEC_FOREACH (pattern, &patterns->list) {
        buf_add(out, pattern == patterns->list.items ? SPAN("[\"") : SPAN("\",\""));
        escape_json(out, span_of(*pattern));
    }
    buf_add(out, SPAN("\"]"));
}

void checkup_add_reply(struct checkup *checkup, enum finding finding, const char *subject, const char *tried,
                       const struct search_reply *reply, const char *advice)
{
    AUTO_BUF cause = {0};
    search_explain(reply, &cause);
    checkup_add(checkup, finding, subject, "cannot %s: %s%s%s", tried, buf_text(&cause), *advice ? "; " : "",
                advice);
}

void group_observer_close(rd_kafka_t *client)
{
    if (client)
        rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

rd_kafka_t *group_observer_open(const struct sink_kafka_config *config, struct kafka_link *link,
                                struct buf *error)
{
    const struct conf_pair settings[] = {{"group.id", config->group}, {"enable.auto.commit", "false"}, {0}};
    link->silent = true;
    rd_kafka_t *client = kafka_client_new(
        RD_KAFKA_CONSUMER, kafka_conf_new(&config->client, RD_KAFKA_CONSUMER, settings, link), error);
    if (client && kafka_await_brokers(client, KAFKA_COMMAND_PATIENCE, error))
        return client;
    group_observer_close(client);
    return NULL;
}

/* `logonce-sink setup`: topics, rollover policy and template, for a sink that may not make them itself. */
#include "common/clock.h"
#include "common/json.h"
#include "conf/value.h"
#include "sink/admin/policy.h"
#include "sink/dead_letter.h"
#include "sink/index_name.h"
#include "sink/target.h"
#include "sink/template.h"

#include <stdio.h>

#define PARTITIONS_MAX 10000

struct setup {
    struct sink_config *config;
    struct buf name; /* of both the policy and the template */
    struct index_patterns patterns;
    VEC(struct kafka_topic_plan) topics;
    struct template_options template;
    int64_t delete_after;
    bool replaces_policy;
    struct search *search;
};

static void setup_free(struct setup *setup)
{
    search_free(setup->search);
    VEC_FREE(&setup->topics);
    index_patterns_free(&setup->patterns);
    buf_free(&setup->name);
    conf_free(setup->config);
}

static void print_topic(const struct kafka_topic_plan *plan)
{
    printf("# kafka-topics.sh --bootstrap-server BROKER --create --topic %s --partitions %d --config "
           "cleanup.policy=delete",
           plan->name, plan->partitions);
    for (const struct conf_pair *setting = plan->settings; setting && setting->name; setting++)
        printf(" --config %s=%s", setting->name, setting->value);
    putchar('\n');
}

/* In the form that the consoles of Kibana and OpenSearch Dashboards take. */
static int print_plan(struct setup *setup, const char *product)
{
    AUTO_BUF text = {0};
    if (product)
        setup->template.opensearch = strcmp(product, "opensearch") == 0;
    else if (!detect_server(setup->search, &setup->template, &text))
        puts("# The server did not answer, so this is for Elasticsearch; see --product.");
    VEC_FOREACH (topic, &setup->topics)
        print_topic(topic);
    text.len = 0;
    if (setup->config->elasticsearch.data_stream) {
        buf_add(&text, SPAN("\nPUT "));
        policy_path(setup->template.opensearch, setup->name.data, &text);
        buf_add_char(&text, '\n');
        policy_body(setup->template.opensearch, &setup->patterns, setup->delete_after, &text);
        buf_add_char(&text, '\n');
        setup->template.lifecycle = setup->template.opensearch ? NULL : setup->name.data;
    }
    buf_printf(&text, "\nPUT /_index_template/%s\n", setup->name.data);
    template_body(&setup->template, &text);
    puts(buf_text(&text));
    return EXIT_SUCCESS;
}

static void make_topic(struct checkup *checkup, rd_kafka_t *client, const struct kafka_topic_plan *plan)
{
    AUTO_FREE char *subject = xasprintf("topic %s", plan->name);
    int partitions = kafka_topic_partitions(client, plan->name);
    struct kafka_topic_facts facts = partitions
                                         ? kafka_topic_describe(client, plan->name, KAFKA_COMMAND_PATIENCE)
                                         : kafka_topic_create(client, plan, KAFKA_COMMAND_PATIENCE);
    if (facts.compacted)
        checkup_add(checkup, FINDING_WARNING, subject, KAFKA_COMPACTION_ADVICE);
    else if (partitions || facts.error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        checkup_add(checkup, FINDING_OK, subject, "it exists, and is left as it is");
    else if (facts.error)
        checkup_add(checkup, FINDING_FAILED, subject, "cannot create it: %s", facts.detail);
    else
        checkup_add(checkup, FINDING_OK, subject, "created with %d partition%s", plan->partitions,
                    plan->partitions == 1 ? "" : "s");
}

static void make_topics(struct checkup *checkup, const struct setup *setup)
{
    CLEANUP(kafka_trial_close) struct kafka_trial trial;
    if (kafka_trial_open(&trial, checkup, &setup->config->kafka.client))
        VEC_FOREACH (topic, &setup->topics)
            make_topic(checkup, trial.client, topic);
}

static bool reply_says(const struct search_reply *reply, const char *words)
{
    return memmem(reply->body.data, reply->body.len, words, strlen(words));
}

/* ISM replaces a policy only when told which version it replaces. */
static void add_version(struct buf *path, struct span policy)
{
    struct json_value number;
    struct json_value term;
    if (json_find(policy, SPAN("_seq_no"), &number) && json_find(policy, SPAN("_primary_term"), &term))
        buf_printf(path, "?if_seq_no=%.*s&if_primary_term=%.*s", SPAN_ARG(number.raw), SPAN_ARG(term.raw));
}

/* Returns whether the policy exists now. One that an operator may have edited is kept. */
static bool make_policy(struct checkup *checkup, const struct setup *setup)
{
    bool opensearch = setup->template.opensearch;
    AUTO_FREE char *subject = xasprintf("policy %s", setup->name.data);
    AUTO_BUF path = {0};
    policy_path(opensearch, setup->name.data, &path);
    struct search_reply reply = search_request(setup->search, "GET", buf_text(&path), SPAN(""));
    bool existed = search_succeeded(&reply);
    if (existed && !setup->replaces_policy) {
        checkup_add(checkup, FINDING_OK, subject,
                    "it exists, and is left as it is; --delete-after replaces it");
        return true;
    }
    add_version(&path, reply.body);
    AUTO_BUF body = {0};
    policy_body(opensearch, &setup->patterns, setup->delete_after, &body);
    reply = search_request(setup->search, "PUT", buf_text(&path), buf_span(&body));
    if (search_succeeded(&reply))
        checkup_add(checkup, FINDING_OK, subject, "rolls over at 50 GB a shard or 30 days, and deletes %s",
                    setup->delete_after ? "old indices" : "nothing");
    else if (reply.status == 405 || reply_says(&reply, "no handler found") ||
             reply_says(&reply, "invalid_index_name"))
        checkup_add(checkup, setup->delete_after ? FINDING_FAILED : FINDING_WARNING, subject,
                    "this server has no %s; roll the data streams over by other means",
                    opensearch ? "ISM" : "ILM");
    else
        checkup_add_reply(checkup, FINDING_FAILED, subject, "install it", &reply, "");
    return existed || search_succeeded(&reply);
}

static void make_template(struct checkup *checkup, struct setup *setup)
{
    AUTO_FREE char *subject = xasprintf("template %s", setup->name.data);
    struct search_reply reply = put_template(setup->search, setup->name.data, &setup->template);
    AUTO_BUF patterns = {0};
    index_patterns_add_json(&setup->patterns, &patterns);
    if (search_succeeded(&reply))
        checkup_add(checkup, FINDING_OK, subject, "installed for new indices of %s", buf_text(&patterns));
    else
        checkup_add_reply(checkup, FINDING_FAILED, subject, "install it", &reply, "");
}

static int carry_out(struct setup *setup, bool as_json)
{
    struct checkup *checkup = checkup_new(as_json);
    make_topics(checkup, setup);
    AUTO_BUF cause = {0};
    if (detect_server(setup->search, &setup->template, &cause)) {
        if (setup->config->elasticsearch.data_stream && make_policy(checkup, setup) &&
            !setup->template.opensearch)
            setup->template.lifecycle = setup->name.data;
        make_template(checkup, setup);
    } else {
        checkup_add(checkup, FINDING_FAILED, "elasticsearch", "%s", buf_text(&cause));
    }
    return checkup_finish(checkup);
}

static void draw_up(struct setup *setup, const char *sources, int partitions)
{
    const struct sink_config *config = setup->config;
    index_name("logonce-setup-{source}", span_of(config->kafka.group), SPAN(""), &setup->name);
    buf_text(&setup->name);
    setup->patterns = index_patterns_of(config, sources);
    VEC_FOREACH (topic, &config->kafka.topics)
        VEC_PUSH(&setup->topics, (struct kafka_topic_plan){.name = topic->name, .partitions = partitions});
    VEC_PUSH(&setup->topics, dead_letter_topic_plan(&config->kafka));
    setup->template = (struct template_options){
        .kind = config->elasticsearch.data_stream ? TEMPLATE_DATA_STREAM : TEMPLATE_INDEX,
        .patterns = {(const char **)setup->patterns.list.items, setup->patterns.list.count},
        .priority = SETUP_PRIORITY,
        .parsers = &config->parsers};
    setup->search = search_new(&config->elasticsearch, 0, NULL);
}

/* Other shippers write to logs-*-* too. */
static const char *pattern_shared_with_others(const struct index_patterns *patterns)
{
    VEC_FOREACH (pattern, &patterns->list)
        if (span_starts_with(span_of(*pattern), SPAN("logs-*")) ||
            span_starts_with(span_of(*pattern), SPAN("*")))
            return *pattern;
    return NULL;
}

static int run_setup(const struct cli_args *args)
{
    CLEANUP(setup_free) struct setup setup = {0};
    const char *count = cli_value(args, "partitions");
    const char *age = cli_value(args, "delete-after");
    const char *product = cli_value(args, "product");
    const char *sources = cli_value(args, "sources");
    int64_t partitions = KAFKA_TOPIC_PARTITIONS;
    if (count && (!parse_integer(count, &partitions) || partitions < 1 || partitions > PARTITIONS_MAX))
        return cli_refuse(args, "--partitions takes a number from 1 to %d", PARTITIONS_MAX);
    if (age && strcmp(age, "never") != 0 &&
        (!parse_duration(age, &setup.delete_after) || setup.delete_after < HOURS))
        return cli_refuse(args, "--delete-after takes never, or an hour or more, such as 90d");
    if (product && (!cli_flag(args, "print") ||
                    (strcmp(product, "elasticsearch") != 0 && strcmp(product, "opensearch") != 0)))
        return cli_refuse(args, "--product goes with --print, and takes elasticsearch or opensearch");
    if (sources && strcspn(sources, ", ") == 0)
        return cli_refuse(args, "--sources takes names joined by commas");
    if (cli_flag(args, "print") && cli_flag(args, "json"))
        return cli_refuse(args, "--print has one form; leave out --json");
    setup.replaces_policy = age;
    setup.config = conf_load_or_explain(&sink_table, args->config_path);
    if (!setup.config)
        return EXIT_USAGE;
    draw_up(&setup, sources, (int)partitions);
    const char *shared = pattern_shared_with_others(&setup.patterns);
    if (setup.delete_after && shared)
        return cli_refuse(
            args, "--delete-after would also delete what others write to %s; name yours with --sources",
            shared);
    if (setup.delete_after && !setup.config->elasticsearch.data_stream)
        return cli_refuse(args, "--delete-after needs data streams, since a plain index does not roll over");
    return cli_flag(args, "print") ? print_plan(&setup, product) : carry_out(&setup, cli_flag(args, "json"));
}

const struct cli_command setup_command = {
    .name = "setup",
    .help = "Create the topics, a rollover policy and the index template ahead of time.",
    .run = run_setup,
    .options = {{"print", NULL, "Show them, and create nothing."},
                {"product", "NAME", "With --print: elasticsearch or opensearch, without asking the server."},
                {"partitions", "N", "Of each new topic; 6 by default."},
                {"sources", "A,B", "Cover these sources' indices alone, in place of a wildcard."},
                {"delete-after", "AGE", "Delete an index this long after its rollover; never by default."},
                {"json", NULL, "Print JSON."}},
};

#include "sink/template.h"
#include "tests/fuzz/documents.h"
#include "tests/unit/testing.h"

#define READ_TIME "2027-01-02T14:35:11.000Z"
#define QUOTED_READ_TIME "'2027-01-02T14:35:11.000Z'"
#define READ_TIME_NS 1798900511000000000
/* Pairs of a path and its JSON, with ' for "; "" for a field that must be absent. */
#define FIELDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char config[] = "parsers:\n"
                             "- {name: typed, type: json, time_field: at.t, keep_original: true, rename: "
                             "{text: message, code: http.response.status_code},\n"
                             "   types: {took: double, n: long, ok: boolean, peer: ip, req.ms: long}}\n"
                             "- {name: mine, timezone: Europe/Berlin, types: {n: long},\n"
                             "   patterns: ['^(?<time>\\S+ \\S+) (?<level>[A-Z]+) (?<n>\\S+)(?: "
                             "\\[(?<user>\\w+)\\])? (?<message>.*)', '^(?<run>(a+)+)$']}\n";

static struct parsers_section *section;
static struct builder *builder;
static struct buf document;

static char *double_quoted(const char *text)
{
    char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static void assert_fields(const char *const *fields)
{
    assert_true(oracle_is_document(buf_span(&document)));
    for (; *fields; fields += 2) {
        AUTO_FREE char *expected = double_quoted(fields[1]);
        if (!span_equal(member_at(buf_span(&document), fields[0]), span_of(expected)))
            fail_msg("%s is not %s in %s", fields[0], expected, buf_text(&document));
    }
    document.len = 0;
}

static void build(struct block block, struct event event)
{
    block.host = SPAN("web1");
    block.path = block.path.len ? block.path : SPAN("/a.log");
    block.read_time_ns = READ_TIME_NS;
    event.end = event.offset + event.text.len + 1;
    builder_start_block(builder, &block);
    document_add(builder, &event, &document);
    assert_sound_document(buf_span(&document), &block, &event);
}

static void assert_parses(const char *parser, const char *line, const char *const *fields)
{
    AUTO_FREE char *text = double_quoted(line);
    build((struct block){.parser = span_of(parser)}, (struct event){.text = span_of(text)});
    assert_fields(fields);
}

static void assert_unparsed(const char *parser, const char *line)
{
    assert_parses(
        parser, line,
        FIELDS("log.flags", "['unparsed']", "data", "", "log.level", "", "@timestamp", QUOTED_READ_TIME));
}

TEST(a_plain_line_has_the_ecs_shape)
{
    build((struct block){0}, (struct event){.text = SPAN("hi"), .offset = 7, .covers_from = 7});
    assert_string_equal(buf_text(&document), "{\"@timestamp\":\"" READ_TIME
                                             "\",\"host\":{\"name\":\"web1\"},\"log\":{\"file\":{\"id\":"
                                             "\"00000000-0000-0000-0000-000000000000\",\"path\":\"/"
                                             "a.log\"},\"offset\":7,\"span\":3},\"message\":\"hi\"}");
    document.len = 0;
    build((struct block){0},
          (struct event){.text = SPAN("hi"), .offset = 9, .time_ns = 1500, .flags = EVENT_STDERR});
    assert_fields(FIELDS("@timestamp", "'1970-01-01T00:00:00.000001500Z'", "stream", "'stderr'", "log.gap",
                         "9", "log.flags", ""));
    build((struct block){0},
          (struct event){.text = SPAN("a\xff"), .covers_from = 2, .flags = EVENT_STDOUT | EVENT_SPLIT});
    assert_fields(FIELDS("message", "'a\\\\xFF'", "stream", "'stdout'", "log.gap", "-2", "log.flags",
                         "['split','invalid_utf8']"));
    assert_parses("nonesuch", "hi", FIELDS("message", "'hi'", "log.flags", "['unknown_parser']"));
}

TEST(static_fields_nest_and_those_that_would_collide_become_labels)
{
    const struct field fields[] = {
        {SPAN("k.pod.name"), SPAN("p")}, {SPAN("k-x"), SPAN("x")},       {SPAN("k.ns"), SPAN("n")},
        {SPAN("k"), SPAN("1")},          {SPAN("host.name"), SPAN("2")}, {SPAN("host.ip"), SPAN("3")},
        {SPAN("service"), SPAN("4")},    {SPAN("log.level"), SPAN("5")}, {SPAN("_id"), SPAN("6")}};
    struct block block = {.fields = fields, .field_count = LENGTH_OF(fields)};
    for (int parsed = 0; parsed < 2; parsed++, block.parser = SPAN("logfmt")) {
        build(block, (struct event){.text = SPAN("level=info")});
        assert_fields(FIELDS("k", "{'ns':'n','pod':{'name':'p'}}", "host", "{'ip':'3','name':'web1'}",
                             "log.level", "'5'", "labels",
                             "{'_id':'6','host_name':'2','k':'1','service':'4'}", "data",
                             parsed ? "{'level':'info'}" : ""));
    }
}

TEST(json_keeps_its_values_and_cannot_set_our_fields)
{
    assert_parses("json",
                  "{'ts':1700000000.5,'level':'warn','msg':'a\\u00e9','n':1700000000123456789,'f':1.0e999,'o'"
                  ":{'a': [1]}}",
                  FIELDS("@timestamp", "'2023-11-14T22:13:20.500Z'", "log.level", "'warn'", "message",
                         "'a\\u00e9'", "data",
                         "{'ts':1700000000.5,'n':1700000000123456789,'f':1.0e999,'o':{'a': [1]}}"));
    assert_parses(
        "json",
        "{'_id':1,'host.name':'x','log':{'offset':9,'level':'e'},'stream':'s','message':{},'k':1,'k':2}",
        FIELDS("log.level", "'e'", "stream", "", "data.host.name", "'x'", "data.message", "{}", "data.k_2",
               "2"));
    assert_parses(
        "json", "\xef\xbb\xbf{'a':[1,\r\n2],'b':'\xff','time':'soon'}",
        FIELDS("data.a", "[1,\t\t2]", "data.b", "'\\\\xFF'", "log.flags", "['invalid_utf8','bad_time']"));
    assert_unparsed("json", "{'level':'info','time':1700000000} and more");
    assert_unparsed("json", "[1]");
}

TEST(typed_keys_become_fields_and_misfits_stay_in_data)
{
    assert_parses("typed",
                  "{'text':'t','code':'200','took':1.5,'n':-9223372036854775808,'ok':'true','peer':'::1','"
                  "req':{'ms':3}}",
                  FIELDS("message", "'t'", "http.response.status_code", "200", "took", "1.5", "n",
                         "-9223372036854775808", "ok", "true", "peer", "'::1'", "req.ms", "3", "data",
                         "{'req':{'ms':3}}"));
    assert_parses(
        "typed",
        "{'took':'slow','n':9223372036854775808,'peer':'me','at':{'t':1700000000},'time':1800000000}",
        FIELDS("took", "", "n", "", "peer", "", "data.took", "'slow'", "@timestamp",
               "'2023-11-14T22:13:20.000Z'", "event", ""));
    assert_parses("typed", "{'n':200.00,'ok':'False','code':200.50}",
                  FIELDS("n", "200", "ok", "false", "data", "{'code':200.50}"));
    assert_parses("typed", "{'text':''}", FIELDS("message", "''", "event.original", "'{\\'text\\':\\'\\'}'"));
}

TEST(logfmt_reads_pairs_and_not_sentences)
{
    assert_parses(
        "logfmt",
        "ts=2026-01-01T00:00:00Z level=info msg='a \\'b\\'\\n' dir='C:\\x' url=/?a=b e= bare msg=again",
        FIELDS(
            "@timestamp", "'2026-01-01T00:00:00.000Z'", "log.level", "'info'", "message", "'a \\'b\\'\\n'",
            "data",
            "{'ts':'2026-01-01T00:00:00Z','dir':'C:\\\\x','url':'/?a=b','e':'','bare':true,'msg':'again'}"));
    assert_unparsed("logfmt", "started with level=info");
    assert_unparsed("logfmt", "level=info msg='open");
}

TEST(syslog_reads_all_three_forms)
{
    assert_parses("syslog", "Dec  9 06:55:46 gw sshd(pam_unix)[24200]: check: pass",
                  FIELDS("@timestamp", "'2026-12-09T06:55:46.000Z'", "log.syslog", "{'hostname':'gw'}",
                         "process", "{'name':'sshd(pam_unix)','pid':24200}", "message", "'check: pass'"));
    assert_parses("syslog", "2026-06-01T10:00:00.123456+02:00 gw last message repeated",
                  FIELDS("@timestamp", "'2026-06-01T08:00:00.123456Z'", "process", "", "message",
                         "'last message repeated'"));
    assert_parses("syslog", "<165>1 - gw app w1 ID47 [x@1 a='b\\]' a='c'][y] \xef\xbb\xbftext",
                  FIELDS("log.syslog.facility.code", "20", "log.syslog.severity.code", "5",
                         "log.syslog.priority", "165", "log.syslog.hostname", "'gw'", "log.syslog.msgid",
                         "'ID47'", "log.syslog.procid", "'w1'", "log.level", "'notice'", "data",
                         "{'x@1.a':'b]','x@1.a_2':'c','y':true}", "message", "'text'"));
    assert_unparsed("syslog", "<999>Dec  9 06:55:46 gw a: b");
    assert_unparsed("syslog", "<13>December came");
}

TEST(access_logs_get_ecs_names)
{
    assert_parses("access",
                  "10.0.0.1 - bob [10/Oct/2026:13:55:36 -0700] 'GET /a b?c=\\'d HTTP/1.1' 200 23 'http://r/' "
                  "'curl/8' 0.1",
                  FIELDS("@timestamp", "'2026-10-10T20:55:36.000Z'", "source", "{'ip':'10.0.0.1'}",
                         "user.name", "'bob'", "url.original", "'/a b?c=\\'d'", "user_agent.original",
                         "'curl/8'", "http.request", "{'method':'GET','referrer':'http://r/'}",
                         "http.response", "{'body':{'bytes':23},'status_code':200}", "http.version",
                         "'1.1'"));
    assert_parses("access", "gw.example - - [10/Oct/2026:13:55:36 +0000] '\\x16\\x03 \\x01' 400 -",
                  FIELDS("source", "{'address':'gw.example'}", "user", "", "url", "", "http",
                         "{'response':{'status_code':400}}"));
    assert_unparsed("access", "10.0.0.1 - - [10/Oct/2026:13:55:36 +0000] 'GET / HTTP/1.1' fine 3");
}

TEST(captures_follow_the_key_rule_and_runaway_patterns_are_flagged)
{
    assert_parses("mine", "2026-08-01 12:00:00,5 WARN 007 [bob] text",
                  FIELDS("@timestamp", "'2026-08-01T10:00:00.500Z'", "log.level", "'WARN'", "n", "7",
                         "data.user", "'bob'", "message", "'text'"));
    assert_parses("mine", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!",
                  FIELDS("log.flags", "['pattern_limit','unparsed']"));
    assert_parses("timestamped", "[2026-08-01 12:00:00] up",
                  FIELDS("@timestamp", "'2026-08-01T12:00:00.000Z'", "log.flags", ""));
    assert_unparsed("timestamped", "1700000000 rows");
}

static void assert_foreign(const char *value, const char *const *fields)
{
    AUTO_FREE char *text = double_quoted(value);
    document_add_foreign(builder, &(struct foreign_record){span_of(text), SPAN("t"), 2, 9, READ_TIME_NS, {0}},
                         &document);
    assert_true(span_equal(member_at(buf_span(&document), "kafka"),
                           SPAN("{\"offset\":9,\"partition\":2,\"topic\":\"t\"}")));
    assert_fields(fields);
}

TEST(other_producers_records_carry_their_place_in_kafka)
{
    assert_foreign("text\n",
                   FIELDS("message", "'text'", "log", "", "host", "", "@timestamp", QUOTED_READ_TIME));
    assert_foreign("{'msg':'m','host':'h'}", FIELDS("message", "'m'", "host", "", "data", "{'host':'h'}"));
    assert_foreign("{'@timestamp':'2026-01-01T00:00:00.000Z','@metadata':{'beat':'filebeat'},'host':{'name':'"
                   "h'},'_id':1,'kafka':2}",
                   FIELDS("@timestamp", "'2026-01-01T00:00:00.000Z'", "@metadata", "", "host.name", "'h'",
                          "data_unindexed", "{'_id':1,'kafka':2}"));
}

TEST(ids_follow_values_and_not_their_spelling)
{
    struct conf_list fields = {(const char *[]){"e.id", "n"}, 2};
    AUTO_BUF a = {0};
    AUTO_BUF b = {0};
    assert_true(document_foreign_id(SPAN("{\"e\":{\"id\":\"é1\"},\"n\":23}"), &fields, &a));
    assert_true(document_foreign_id(SPAN("{\"n\":23, \"e.id\":\"\\u00e91\"}"), &fields, &b));
    assert_true(span_equal(buf_span(&a), buf_span(&b)));
    b.len = 0;
    assert_false(document_foreign_id(SPAN("{\"e.id\":\"é1\",\"n\":null}"), &fields, &b));
    assert_int_equal(b.len, 0);
    assert_true(document_foreign_id(SPAN("{\"e.id\":\"é12\",\"n\":3}"), &fields, &b));
    assert_false(span_equal(buf_span(&a), buf_span(&b)));
}

TEST(a_bad_parser_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"{name: a}", "needs patterns"},
        {"{name: a, patterns: ['(?<a>']}", "missing closing parenthesis"},
        {"{name: a, patterns: [a]}", "no named group"},
        {"{name: a, patterns: ['(?<a>.)'], time_field: t}", "no pattern has a group named 't'"},
        {"{name: json, timezone: Mars/Olympus}", "cannot read the time zone"},
        {"{name: json, timezone: zone.tab}", "cannot read the time zone"},
        {"{name: json, time_formats: [yyyy-MM-dd]}", "strptime layout"},
        {"{name: json, types: {a: int}}", "must be keyword"},
        {"{name: json, types: {user: keyword}}", "collides with the field 'user.name'"},
        {"{name: json, rename: {a: log.offset}}", "collides"},
        {"{name: json, rename: {a: host.name}}", "may not set"},
        {"{name: json, rename: {a: _id}}", "cannot name a field"},
        {"{name: json, types: {a: long}}, {name: logfmt, types: {a: ip}}", "collides"},
        {"{name: json}, {name: json}", "two parsers"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        AUTO_BUF error = {0};
        AUTO_FREE char *yaml = xasprintf("parsers: [%s]", cases[i][0]);
        assert_null(load_parsers(yaml, &error));
        if (!strstr(buf_text(&error), cases[i][1]))
            fail_msg("%s gave: %s", yaml, buf_text(&error));
    }
}

static void assert_mapped(struct template_options options, const char *message, const char *data)
{
    options.parsers = &section->parsers;
    template_body(&options, &document);
    assert_fields(FIELDS("template.mappings.properties.message.type", message,
                         "template.mappings.properties.data.type", data,
                         "template.mappings.properties.req.properties.ms.type", "'long'", "data_stream",
                         options.kind == TEMPLATE_DATA_STREAM ? "{}" : ""));
}

TEST(the_template_uses_only_types_that_the_server_has)
{
    assert_mapped((struct template_options){.opensearch = true, .major = 3}, "'match_only_text'",
                  "'flat_object'");
    assert_mapped((struct template_options){.opensearch = true, .major = 2, .minor = 6}, "'text'",
                  "'object'");
    struct template_options options = {.major = 8, .kind = TEMPLATE_ALIAS};
    assert_mapped(options, "'match_only_text'", "'flattened'");
    assert_true(template_adapt(&options, SPAN("No handler for type [match_only_text] declared")));
    assert_false(template_adapt(&options, SPAN("No handler for type [match_only_text] declared")));
    assert_mapped(options, "'text'", "'flattened'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_line_has_the_ecs_shape),
        cmocka_unit_test(static_fields_nest_and_those_that_would_collide_become_labels),
        cmocka_unit_test(json_keeps_its_values_and_cannot_set_our_fields),
        cmocka_unit_test(typed_keys_become_fields_and_misfits_stay_in_data),
        cmocka_unit_test(logfmt_reads_pairs_and_not_sentences),
        cmocka_unit_test(syslog_reads_all_three_forms),
        cmocka_unit_test(access_logs_get_ecs_names),
        cmocka_unit_test(captures_follow_the_key_rule_and_runaway_patterns_are_flagged),
        cmocka_unit_test(other_producers_records_carry_their_place_in_kafka),
        cmocka_unit_test(ids_follow_values_and_not_their_spelling),
        cmocka_unit_test(a_bad_parser_is_refused_with_its_cause),
        cmocka_unit_test(the_template_uses_only_types_that_the_server_has),
    };
    section = load_parsers(config, &document);
    if (!section)
        return puts(buf_text(&document));
    builder = builder_new(&section->parsers);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "agent/producer.h"
#include "tests/unit/testing.h"

static struct producer_config *load(const char *rest, struct buf *error)
{
    AUTO_FREE char *yaml = xasprintf("brokers: localhost:1\n%s\n", rest);
    return conf_load_text(&producer_table, "k.yaml", span_of(yaml), error);
}

TEST(bad_settings_are_refused_at_their_line_without_their_value)
{
    static const char *const cases[][2] = {
        {"properties:\n  linger.ms: 1\n  acks: 1", "k.yaml:4: properties.acks: this cannot be changed"},
        {"properties:\n  request: {required: {acks: 0}}", "properties.request.required.acks: this cannot"},
        {"properties: {topic.acks: 0}", "properties.topic.acks: this cannot"},
        {"properties: {delivery.timeout.ms: 5}", "never time out"},
        {"properties: {auto.commit.enable: true}", "only after indexing"},
        {"properties: {auto.offset.reset: latest}", "skips records"},
        {"properties: {partitioner: random}", "one partition"},
        {"properties: {sasl.pasword: hunter2}", "k.yaml:2: properties.sasl.pasword: librdkafka"},
        {"properties: {linger.ms: hunter2}", "does not accept this value"},
        {"properties: {sasl.password=hunter2}", "a colon and a space"},
        {"tls: true\nproperties: {security.protocol: sasl_plaintext}", "turn off the TLS"},
        {"sasl: {username: a, password: hunter2}", "name one"},
        {"sasl: {mechanism: PLAIN, username: a}", "needs username"},
        {"tls: {ca_file: /no/such.pem}", "cannot read /no/such.pem"},
        {"topic: my logs", "no topic name"},
        {"topic: ..", "no topic name"},
    };
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        AUTO_BUF error = {0};
        if (load(cases[i][0], &error) || !strstr(buf_text(&error), cases[i][1]) ||
            strstr(error.data, "hunter2"))
            fail_msg("%s gave '%s'", cases[i][0], buf_text(&error));
    }
}

static void assert_property(const rd_kafka_conf_t *conf, const char *name, const char *expected)
{
    char value[64];
    assert_int_equal(rd_kafka_conf_get(conf, name, value, &(size_t){sizeof value}), RD_KAFKA_CONF_OK);
    assert_string_equal(value, expected);
}

TEST(properties_tune_the_client_and_verification_stays_on)
{
    AUTO_BUF error = {0};
    struct producer_config *config = load("tls: true\nsasl: {mechanism: PLAIN, username: a, password: b}\n"
                                          "properties: {acks: all, batch.size: 77}",
                                          &error);
    assert_non_null(config);
    struct kafka_link link = {0};
    rd_kafka_conf_t *conf = kafka_conf_new(&config->client, RD_KAFKA_PRODUCER,
                                           (struct conf_pair[]){{"batch.size", "5"}, {0}}, &link);
    assert_property(conf, "batch.size", "77");
    assert_property(conf, "security.protocol", "sasl_ssl");
    assert_property(conf, "ssl.endpoint.identification.algorithm", "https");
    assert_property(conf, "enable.idempotence", "true");
    assert_property(conf, "message.timeout.ms", "0");
    rd_kafka_conf_destroy(conf);
    conf_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_settings_are_refused_at_their_line_without_their_value),
        cmocka_unit_test(properties_tune_the_client_and_verification_stays_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

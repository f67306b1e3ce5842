"""TLS, logins and ACLs, on one broker with a listener for each."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from harness import numbered, wait_until
from harness.certificates import Authority, by_other_name
from harness.checks import assert_check_fails, assert_check_passes, assert_shows_no_secret, findings
from harness.kafka import KafkaClient
from harness.waiting import DEADLINE
from servers.kafka import Kafka

PASSWORD = "s3cret-of-kafka"
LOGIN = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("kafka") / "ca")


@pytest.fixture(scope="module")
def broker(authority):
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": authority.issue("broker").bundle(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.file,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.login.plain.sasl.jaas.config": f"{LOGIN}.plain.PlainLoginModule required "
        f'user_agent="{PASSWORD}" user_sink="{PASSWORD}";',
        "listener.name.login.scram-sha-512.sasl.jaas.config": f"{LOGIN}.scram.ScramLoginModule required;",
        "listener.name.login.oauthbearer.sasl.jaas.config": f"{LOGIN}.oauthbearer.OAuthBearerLoginModule "
        'required unsecuredLoginStringClaim_sub="broker";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=agent;User:scram;User:token",
        "auto.create.topics.enable": "false",
    }
    server = Kafka(
        authority.home.parent / "broker",
        settings=settings,
        listeners={"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL"},
        format_args=["--add-scram", f"SCRAM-SHA-512=[name=scram,password={PASSWORD}]"],
    )
    try:
        yield server.start()
    finally:
        server.kill()


@pytest.fixture
def via(pipe, broker, authority):
    """Returns the `kafka` section for a listener, and for a user if one is named."""
    pipe.kafka = KafkaClient(broker.address)

    def section(listener, user=None, password=PASSWORD, mechanism="PLAIN", **tls):
        sasl = {"sasl": {"mechanism": mechanism, "username": user, "password": password}} if user else {}
        return {"brokers": [broker.addresses[listener]], "tls": {"ca_file": authority.file, **tls}, **sasl}

    return section


def grant(pipe, user, kind, name, *operations):
    rules = [
        AclBinding(kind, name, ResourcePatternType.LITERAL, f"User:{user}", "*", op, AclPermissionType.ALLOW)
        for op in operations
    ]
    for future in pipe.kafka.admin.create_acls(rules).values():
        future.result(DEADLINE)


def ship(pipe, label, kafka):
    pipe.write(f"{label}/a.log", numbered(20, label))
    pipe.agent(source={"paths": [pipe.logs / label]}, kafka=kafka).once()
    pipe.wait_produced()


def test_lines_go_over_tls_mutual_tls_and_oauthbearer(pipe, via, authority):
    ship(pipe, "tls", via("TLS"))
    identity = authority.issue("agent", password=PASSWORD)
    ship(pipe, "mutual", via("MUTUAL", **identity.config(), key_password=PASSWORD))
    token = {
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "OAUTHBEARER",
        "enable.sasl.oauthbearer.unsecure.jwt": "true",
        "sasl.oauthbearer.config": "principal=token",
    }
    ship(pipe, "token", {**via("LOGIN"), "properties": token})


def test_each_mistake_is_named(pipe, via, authority, broker):
    stranger = Authority(pipe.home / "stranger")
    locked = authority.issue("agent", password=PASSWORD).config()
    mistakes = [
        ("unknown CA", via("TLS", ca_file=stranger.file)),
        ("unknown CA", {**via("TLS"), "tls": True}),
        ("another host name", {**via("TLS"), "brokers": [by_other_name(broker.addresses["TLS"])]}),
        ("wants a client certificate", via("MUTUAL")),
        ("wants a client certificate", via("MUTUAL", **stranger.issue("agent").config())),
        ("key_password is wrong", via("MUTUAL", **locked)),
        ("wrong user name or password", via("LOGIN", "agent", "wrong")),
        ("does not offer this mechanism", via("LOGIN", "agent", mechanism="SCRAM-SHA-256")),
        ("takes no SASL login", via("TLS", "agent")),
        ("set kafka.sasl", via("LOGIN")),
        ("set kafka.tls", {"brokers": [broker.addresses["TLS"]]}),
        ("TLS port", via("PLAINTEXT")),
    ]
    with ThreadPoolExecutor(4) as pool:
        agents = [pipe.agent(kafka=kafka) for _, kafka in mistakes]
        named = list(pool.map(lambda agent: findings(agent, "failed", status=1), agents))
    assert not [(cause, said) for (cause, _), said in zip(mistakes, named, strict=True) if cause not in said]


def test_scram_works_or_the_old_library_is_blamed(pipe, via):
    found = re.search(r"librdkafka ([\d.]+)", findings(pipe.agent(), "ok"))
    kafka = via("LOGIN", "scram", mechanism="SCRAM-SHA-512")
    if tuple(map(int, found[1].split("."))) < (2, 6, 1):
        pipe.agent(kafka=kafka).start().wait_for_log("SCRAM cannot work.*2.6.1.*install a newer librdkafka")
    else:
        ship(pipe, "scram", kafka)
        wrong = via("LOGIN", "scram", "wrong", "SCRAM-SHA-512")
        assert_check_fails(pipe.agent(kafka=wrong), "wrong user name or password")


def test_a_renewed_certificate_is_used_after_a_reload(pipe, via, authority):
    identities = [Authority(pipe.home / name).issue("agent") for name in ("a", "b")]
    pipe.write("a.log", numbered(20))
    agent = pipe.agent(kafka=via("MUTUAL", **identities[0].config()))
    sink = pipe.sink(kafka=via("MUTUAL", **identities[1].config()))
    for program, identity in zip((agent, sink), identities, strict=True):
        program.start().wait_for_log("wants a client certificate")
        identity.renew_as(authority.issue("agent"))
        program.signal(signal.SIGHUP)
    pipe.wait_indexed()
    agent.stop()
    sink.stop()


def test_an_agent_that_may_only_write_ships_once_it_may(pipe, via):
    pipe.kafka.create_topic(pipe.topic)
    grant(pipe, "agent", ResourceType.TOPIC, pipe.topic, AclOperation.DESCRIBE)
    pipe.write("a.log", numbered(20))
    agent = pipe.agent(kafka=via("LOGIN", "agent")).start()
    agent.wait_for_log("grant this user Write")
    grant(pipe, "agent", ResourceType.TOPIC, pipe.topic, AclOperation.WRITE)
    pipe.wait_produced()
    assert "cannot make sure that topic" in agent.log
    agent.stop()


def test_check_leads_to_the_least_privileges_and_they_are_enough(pipe, via):
    password_file = pipe.home / "password"
    password_file.write_text(PASSWORD + "\n")
    options = {"metrics": True, "log": {"level": "debug"}}
    agent = pipe.agent(kafka=via("LOGIN", "agent", "${KAFKA_PASSWORD}"), **options)
    agent.env["KAFKA_PASSWORD"] = PASSWORD
    sink = pipe.sink(kafka=via("LOGIN", "sink"), **options)
    sink.configure(kafka={"sasl": {"password": None, "password_file": password_file}})
    dead = f"{pipe.group}-dead-letters"
    assert_check_fails(agent, "run logonce-sink setup")
    pipe.sink().run("setup")

    def grant_after(program, advice, *rule):
        wait_until(lambda: re.search(advice, findings(program, "failed")), advice)
        grant(pipe, program.config["kafka"]["sasl"]["username"], *rule)

    topic, describe = ResourceType.TOPIC, AclOperation.DESCRIBE_CONFIGS
    grant(pipe, "agent", topic, pipe.topic, AclOperation.DESCRIBE, describe)
    grant_after(agent, "may not write to it; grant Write", topic, pipe.topic, AclOperation.WRITE)
    grant_after(sink, "group .*grant Read", ResourceType.GROUP, pipe.group, AclOperation.READ)
    grant_after(sink, "may not read it; grant Read", topic, pipe.topic, AclOperation.READ, describe)
    grant_after(sink, f"{dead}.*grant Write", topic, dead, AclOperation.WRITE, describe)
    wait_until(lambda: not findings(sink, "failed"), "the last grant")
    assert_check_passes(agent)
    assert not pipe.kafka.records(pipe.topic) + pipe.kafka.records(dead)
    assert not pipe.kafka.committed(pipe.group, pipe.topic)

    pipe.write("a.log", numbered(20))
    agent.start()
    sink.start()
    pipe.wait_indexed()
    pipe.wait_consumed()
    for program in (agent, sink):
        assert_shows_no_secret(program, PASSWORD)
    state = agent.config["state_dir"]
    assert not [path for path in (state, *state.iterdir()) if path.stat().st_mode & 0o077]

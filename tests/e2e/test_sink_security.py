"""TLS, logins and privileges towards Redis and Elasticsearch."""

import json
import re
import signal
from base64 import b64encode

import pytest
from harness import numbered
from harness.certificates import Authority, by_other_name
from harness.checks import assert_check_fails, assert_check_passes, assert_shows_no_secret, findings
from harness.http_faults import refuse
from harness.programs import ROOT
from servers.process import HOST, reserve_port
from servers.search import Elasticsearch

PASSWORD = "s3cret-of-the-sink"
MANUAL = (ROOT / "docs/security.md").read_text()
REDIS_RULES = re.search(r"ACL SETUSER sink on >PASSWORD (.*)", MANUAL)[1]
INDEX_PRIVILEGES = json.loads(re.search(r'"privileges": (\[.*?\])', MANUAL)[1])


@pytest.fixture
def authority(pipe):
    return Authority(pipe.home / "ca")


def produce(pipe, label):
    pipe.write(f"{label}/a.log", numbered(20, label))
    pipe.agent(source={"paths": [pipe.logs / label]}).once()


def deliver(pipe, label, sink):
    produce(pipe, label)
    sink.once()
    pipe.wait_indexed()


def assert_named(pipe, section, mistakes):
    named = [findings(pipe.sink(**{section: settings}), "failed", status=1) for _, settings in mistakes]
    assert not [(cause, said) for (cause, _), said in zip(mistakes, named, strict=True) if cause not in said]
    assert not [said for said in named if PASSWORD in said]


def tls_redis(pipe, authority):
    port, identity = reserve_port(), authority.issue("redis")
    server = pipe.private_redis(
        config=[
            f"tls-port {port}",
            f"tls-cert-file {identity.cert_file}",
            f"tls-key-file {identity.key_file}",
            f"tls-ca-cert-file {authority.file}",
        ]
    )
    return server, f"rediss://{HOST}:{port}"


def test_redis_takes_an_acl_user_with_the_least_rules_over_a_unix_socket(pipe, tmp_path_factory):
    socket = tmp_path_factory.mktemp("r") / "sock"
    users = [f"user sink on >{PASSWORD} {REDIS_RULES}", f"user reader on >{PASSWORD} ~* +get +info"]
    server = pipe.private_redis(config=[f"unixsocket {socket}", "user default off", *users])
    login = {"url": f"unix://{socket}?db=2", "username": "sink", "password": PASSWORD}
    sink = pipe.sink(redis=login)
    deliver(pipe, "socket", sink)
    assert_check_passes(sink)
    sink.run("verify")
    assert_named(
        pipe,
        "redis",
        [
            ("wrong user name or password", {**login, "password": PASSWORD + "x"}),
            ("wants a login", {"url": server.url}),
            ("grant ~logonce:*", {"url": server.url.replace("//", f"//reader:{PASSWORD}@")}),
        ],
    )


def test_redis_over_tls_checks_the_ca_and_the_host_name(pipe, authority):
    server, url = tls_redis(pipe, authority)
    stranger = Authority(pipe.home / "stranger")
    tls = {"ca_file": authority.file, **authority.issue("sink", PASSWORD).config(), "key_password": PASSWORD}
    deliver(pipe, "tls", pipe.sink(redis={"url": url, "tls": tls}))
    assert_check_passes(pipe.sink(redis={"url": by_other_name(url), "tls": {**tls, "verify": False}}))
    assert_named(
        pipe,
        "redis",
        [
            ("unknown CA", {"url": url, "tls": {**tls, "ca_file": stranger.file}}),
            ("unknown CA", {"url": url}),
            ("another host name", {"url": by_other_name(url), "tls": tls}),
            ("wants a client certificate", {"url": url, "tls": {"ca_file": authority.file}}),
            ("key_password is wrong", {"url": url, "tls": {**tls, "key_password": "wrong"}}),
            ("TLS port", {"url": server.url.replace("redis:", "rediss:"), "timeout": "1s"}),
            ("rediss://", {"url": url.replace("rediss:", "redis:")}),
        ],
    )


def guarded_search(pipe, authority, accepted):
    """A TLS proxy that wants a client certificate, one of those logins and an X-Tenant header."""
    proxy = pipe.search_proxy(tls=authority.server_context(wants_client_certificate=True))
    proxy.inject(
        refuse(401, "security_exception"),
        when=lambda request: (
            request.headers["Authorization"] not in accepted or not request.headers["X-Tenant"]
        ),
    )
    return proxy


def test_elasticsearch_behind_tls_takes_a_password_or_an_api_key(pipe, authority):
    basic = b64encode(f"sink:{PASSWORD}".encode()).decode()
    proxy = guarded_search(pipe, authority, [f"Basic {basic}", f"ApiKey {PASSWORD}"])
    tls = {"ca_file": authority.file, **authority.issue("sink").config()}
    base = {"urls": [proxy.url], "tls": tls, "headers": {"X-Tenant": PASSWORD}}
    user = {**base, "username": "sink", "password": PASSWORD}
    deliver(pipe, "basic", pipe.sink(elasticsearch=user))
    deliver(pipe, "key", pipe.sink(elasticsearch={**base, "api_key": PASSWORD}))
    stranger = Authority(pipe.home / "stranger")
    assert_named(
        pipe,
        "elasticsearch",
        [
            ("check elasticsearch.username and password", {**user, "password": PASSWORD + "x"}),
            ("unknown CA", {**user, "tls": {**tls, "ca_file": stranger.file}}),
            ("another host name", {**user, "urls": [by_other_name(proxy.url)]}),
        ],
    )


def test_renewed_certificates_are_used_after_a_reload_and_no_secret_shows(pipe, authority):
    _, url = tls_redis(pipe, authority)
    basic = b64encode(f"sink:{PASSWORD}".encode()).decode()
    proxy = guarded_search(pipe, authority, [f"Basic {basic}"])
    identity = Authority(pipe.home / "stranger").issue("sink")
    tls = {"ca_file": authority.file, **identity.config()}
    search = {"urls": [proxy.url.replace("//", f"//sink:{PASSWORD}@")], "headers": {"X-Tenant": PASSWORD}}
    sink = pipe.sink(
        redis={"url": url, "tls": tls},
        elasticsearch={**search, "tls": tls},
        metrics=True,
        log={"level": "debug"},
    )
    produce(pipe, "renewed")
    sink.start().wait_for_log("wants a client certificate")
    assert_shows_no_secret(sink, PASSWORD, basic)
    identity.renew_as(authority.issue("sink"))
    sink.signal(signal.SIGHUP)
    pipe.wait_indexed()
    assert_shows_no_secret(sink, PASSWORD, basic)
    sink.stop()


def test_the_least_elasticsearch_privileges_are_enough_after_setup(pipe):
    def user(privileges, *cluster):
        return PASSWORD, {"cluster": cluster, "indices": [{"names": [pipe.index], "privileges": privileges}]}

    users = {
        "sink": user(INDEX_PRIVILEGES),
        "writer": user(["create_doc", "auto_configure"]),
        "admin": user(["read"], "manage_index_templates", "manage_ilm"),
    }
    pipe.private_search(Elasticsearch, users=users)
    sinks = {name: pipe.sink(elasticsearch={"username": name, "password": PASSWORD}) for name in users}
    assert_check_fails(
        sinks["writer"], "lacks index privileges; grant (read, maintenance|maintenance, read) on"
    )
    assert "run logonce-sink setup" in findings(sinks["sink"], "warning", status=0)
    sinks["admin"].run("setup")
    deliver(pipe, "least", sinks["sink"])
    assert pipe.hits()[0]["_index"].startswith(".ds-")
    pipe.search.delete_hits(pipe.hits()[:5])
    sinks["sink"].run("verify", status=1)
    sinks["sink"].run("replay", "--since", "1h")
    pipe.wait_indexed()

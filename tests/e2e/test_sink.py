"""The sink's main job, fed with records that the tests write."""

import json
import signal
import socket
import time

import pytest
from harness import numbered, wait_until
from harness.blocks import Stream
from harness.kafka import Record
from harness.search import field
from harness.waiting import DEADLINE
from sink_support import committed, dead_letters, running_sink, send, settle, wait_ready


def test_blocks_are_indexed_line_for_line_and_a_group_reset_adds_nothing(pipe):
    lines = numbered(20_000)
    pipe.kafka.create_topic(pipe.topic, 3)
    pipe.kafka.produce(
        pipe.topic, [r for n in range(4) for r in Stream(f"/{n}.log").blocks(lines[n::4], 50, n % 3)]
    )
    sink = pipe.sink()
    summary = json.loads(sink.run("--once", "--json").stdout)
    assert (summary["records"], summary["documents_indexed"], summary["records_in_doubt"]) == (400, 20_000, 0)
    assert pipe.kafka.lag(pipe.group, pipe.topic) == 0
    assert json.loads(sink.run("--once", "--json").stdout)["records"] == 0

    pipe.search.rollover(pipe.index)
    pipe.kafka.delete_group(pipe.group)
    summary = json.loads(sink.run("--once", "--json").stdout)
    assert (summary["duplicate_records"], summary["records_in_doubt"]) == (4 * 64, 4 * 36)
    assert (summary["documents_indexed"], summary["already_present"]) == (0, 4 * 36 * 50)
    pipe.wait_indexed(lines)


def test_a_line_is_a_document_with_its_origin_in_the_stream_of_its_source(pipe):
    stream = Stream("/var/log/a.log", source="My App/ü", **{"field.env": "test"})
    send(pipe, ["one", "two"], stream=stream)
    send(pipe, ["other"], stream=Stream(source="db"))
    pipe.sink(elasticsearch={"index": f"logs-{pipe.name}.{{source}}-default"}).once()
    hits = {hit["_source"]["message"]: hit for hit in pipe.hits()}
    assert f"-logs-{pipe.name}.my_app___-default-" in hits["two"]["_index"]
    assert f"-logs-{pipe.name}.db-default-" in hits["other"]["_index"]
    found = [field(hits["two"]["_source"], name) for name in ("host.name", "log.file.id", "log.offset")]
    assert found == ["web-1", stream.id, 4]


def test_the_ledger_has_one_expiring_key_for_a_file_and_new_records_need_no_lookup(pipe):
    proxy = pipe.search_proxy()
    stream = Stream()
    send(pipe, numbered(10_000), size=20, stream=stream)
    patient = {"properties": {"session.timeout.ms": 60_000}}  # so that no verdict grows stale
    pipe.sink(elasticsearch={"urls": [proxy.url]}, kafka=patient).once()
    (key,) = pipe.redis.scan_iter(f"*{pipe.name}*", count=10000)
    assert key.decode() == f"logonce:{pipe.group}:file:{stream.id}"
    assert 604_000 < pipe.redis.ttl(key) <= 604_800
    assert pipe.redis.strlen(key) < 700
    assert proxy.count("_search") == proxy.count("_refresh") == 0
    pipe.wait_indexed()


def test_repeated_recut_and_reordered_blocks_are_indexed_once(pipe):
    lines = numbered(600)
    stream = Stream()
    first = stream.blocks(lines, 100)
    stream.end = 0
    recut = stream.blocks(lines, 70)
    proxy = pipe.search_proxy()
    sent = []

    def watch(request):
        sent.extend(action for action, _ in request.items)

    proxy.inject(watch)
    pipe.kafka.produce(pipe.topic, [first[0], first[0], first[3], first[1], *recut, *first])
    pipe.sink(elasticsearch={"urls": [proxy.url]}).once()
    pipe.wait_indexed(lines)
    assert len(sent) == len(set(sent)) == len(lines)


def test_other_lines_at_the_same_offsets_of_one_file_id_are_kept(pipe):
    stream = Stream()
    send(pipe, numbered(50, "host a"), stream=stream)
    stream.end = 0
    send(pipe, numbered(50, "host b"), stream=stream)
    pipe.sink().once()
    pipe.wait_indexed()


def test_a_resent_block_is_checked_against_the_index_whatever_the_ledger_says(pipe):
    lines = numbered(100)
    stream = Stream()
    send(pipe, lines, stream=stream)
    sink = pipe.sink()
    sink.once()
    pipe.search.rollover(pipe.index)
    pipe.search.delete_hits(pipe.hits()[40:60])
    stream.end = 0
    pipe.kafka.produce(pipe.topic, [stream.block(lines, resent="1")])
    assert json.loads(sink.run("--once", "--json").stdout)["documents_indexed"] == 20
    pipe.wait_indexed()


def test_lines_dated_long_ago_or_next_year_are_indexed(pipe):
    pipe.kafka.create_topic(pipe.topic, config={"retention.ms": 600_000})
    year = time.gmtime().tm_year
    lines = [json.dumps({"@timestamp": f"{y}-01-01T00:00:00Z", "message": str(y)}) for y in (2001, year + 1)]
    pipe.kafka.produce(pipe.topic, [Stream(parser="json").block(lines)])
    pipe.sink().once()
    assert sorted(document["@timestamp"][:4] for document in pipe.documents()) == ["2001", str(year + 1)]


def test_odd_records_stop_nothing_and_a_newer_format_is_held(pipe):
    stream = Stream()
    corrupt = Stream().block(["corrupt"], end="3")
    odd = [Record(None), Record(b""), Record(b"foreign \xff text"), corrupt, stream.block(["good"])]
    pipe.kafka.produce(pipe.topic, [*odd, stream.block(["from the future"], logonce="2")])
    sink = pipe.sink(metrics=True).start()
    sink.wait_for_log("offset 5 of partition 0 has a newer format.*upgrade")
    wait_until(lambda: committed(pipe) == len(odd), "the commit")
    pipe.wait_indexed(["good", "foreign \\xFF text"])
    (letter,) = dead_letters(pipe)
    assert (letter.value, letter.key, letter.headers["dead.offset"]) == (corrupt.value, corrupt.key, b"3")
    assert letter.headers["dead.reason"].startswith(b"corrupt_record")
    assert sink.metric("logonce_sink_empty_records_total") == 2
    assert "newer format" in wait_ready(sink, False)
    sink.stop()
    assert committed(pipe) == len(odd)


def test_once_ends_on_a_missing_or_empty_topic(pipe):
    sink = pipe.sink()
    assert f"the topic {pipe.topic} does not exist" in sink.once().stderr
    pipe.kafka.create_topic(pipe.topic, 2)
    assert json.loads(sink.run("--once", "--json").stdout)["records"] == 0


def test_the_sink_may_start_before_its_servers_and_its_topic(pipe):
    kafka, redis, search = proxies = pipe.kafka_proxy(), pipe.redis_proxy(), pipe.search_proxy()
    for proxy in proxies:
        proxy.down()
    sink = pipe.sink(
        kafka={"brokers": [kafka.address]},
        redis={"url": redis.url},
        elasticsearch={"urls": [search.url]},
        metrics=True,
    ).start()
    sink.wait_for_log("cannot connect to Kafka")
    wait_ready(sink, False)
    kafka.up()
    sink.wait_for_log("does not exist")
    send(pipe, numbered(100))
    sink.wait_for_log("holding .*cannot use Redis")
    redis.up()
    sink.wait_for_log("holding .*cannot reach Elasticsearch")
    search.up()
    settle(pipe)
    wait_ready(sink)
    sink.stop()


def test_a_reload_takes_the_new_config_and_a_bad_one_changes_nothing(pipe):
    sink = running_sink(pipe)
    stream = Stream()
    second = f"{pipe.topic}-second"
    send(pipe, numbered(100, "second"), topic=second)
    sink.configure(lanez=3)
    sink.signal(signal.SIGHUP)
    sink.wait_for_log(r"keeping the old config: .*config.yaml:\d+.*lanez")
    send(pipe, numbered(20_000, "during"), stream=stream)
    sink.configure(lanez=None, lanes=3, kafka={"topics": [pipe.topic, second]})
    sink.signal(signal.SIGHUP)
    sink.wait_for_log("reloaded")
    send(pipe, numbered(100, "after"), stream=stream)
    settle(pipe)
    assert sink.metric("logonce_sink_documents_total", outcome="indexed") == len(pipe.written)
    sink.stop()


def test_systemd_hears_of_start_reload_and_stop(pipe):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{pipe.name}")
        systemd.settimeout(DEADLINE)

        def hear(word):
            while not systemd.recv(200).startswith(word):
                pass

        sink = pipe.sink()
        sink.env["NOTIFY_SOCKET"] = f"@{pipe.name}"
        sink.start()
        hear(b"READY=1")
        hear(b"WATCHDOG=1")
        sink.signal(signal.SIGHUP)
        hear(b"RELOADING=1")
        hear(b"READY=1")
        sink.signal(signal.SIGTERM)
        hear(b"STOPPING=1")
        assert sink.wait() == 0


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        ({"redis": {"url": "http://:hunter2@x"}}, "expected redis://"),
        ({"redis": {"url": "redis://:hunter2@x:99999"}}, "expected redis://"),
        ({"elasticsearch": {"urls": ["elastic:hunter2@x:9200"]}}, "expected http://"),
        ({"elasticsearch": {"urls": ["http://a:hunter2@x", "http://b:hunter2@y"]}}, "share one login"),
        ({"elasticsearch": {"index": "Logs-{host}"}}, "{source} and {topic}"),
        ({"kafka": {"topics": [{"name": "a", "parser": "jsn"}]}}, "no parser 'jsn'"),
        ({"kafka": {"topics": ["a", "a"]}}, "named twice"),
        ({"kafka": {"topics": ["a"], "dead_letter_topic": "a"}}, "is the dead-letter topic"),
        ({"kafka": {"topics": [{"name": "a", "id": {"key": True, "header": "h"}}]}}, "one of"),
        ({"kafka": {"properties": {"partition.assignment.strategy": "cooperative-sticky"}}}, "roundrobin"),
    ],
)
def test_a_bad_config_is_refused_without_showing_secrets(pipe, overrides, complaint):
    said = pipe.sink(**overrides).once(status=2).stderr
    assert complaint in said
    assert "hunter2" not in said

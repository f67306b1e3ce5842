"""The sink through faults of Elasticsearch and of the way to it."""

import base64
import json
from collections import Counter

import pytest
from harness import http_faults as faults
from harness import numbered, wait_until
from harness.blocks import Stream
from harness.http_proxy import DROP, Reply, is_lookup
from harness.records import events_of
from sink_support import (
    committed,
    dead_letters,
    proxied_sink,
    running_sink,
    send,
    settle,
    wait_metric,
    wait_ready,
)

REFUSAL = faults.item_error(400, "mapper_parsing_exception", "failed to parse. Preview of value: 'poison'")


def refuse_poison(_position, document):
    return REFUSAL if b"poison" in document else None


UNKNOWN_OUTCOMES = {
    "dropped reply": faults.drop_reply,
    "half a reply, then silence": faults.half_reply,
    "502 from a proxy": faults.refuse(502, applied=True),
    "503 for each item": faults.rewrite_items(lambda *_: faults.item_error(503, "unavailable"), applied=True),
    "too few items": lambda request: Reply.of({"items": request.forward().json()["items"][1:]}),
    "no JSON": lambda request: request.forward() and Reply(200, b"<html>"),
}


@pytest.mark.parametrize("outcome", UNKNOWN_OUTCOMES)
def test_an_unknown_outcome_doubles_nothing_across_a_rollover(pipe, outcome):
    sink, proxy = proxied_sink(pipe, elasticsearch={"timeout": "5s"})

    def then_roll_over(request):
        reply = UNKNOWN_OUTCOMES[outcome](request)
        pipe.search.rollover(pipe.index)
        return reply

    fault = proxy.inject(then_roll_over, times=1)
    send(pipe, numbered(100))
    settle(pipe)
    fault.wait_fired()
    assert sink.metric("logonce_sink_documents_total", outcome="present") >= 100
    sink.stop()


def test_only_items_that_failed_are_sent_again_and_the_commit_waits(pipe):
    sink, proxy = proxied_sink(pipe, elasticsearch={"bulk_size": "8MiB"})
    sends = Counter()
    wordy = "x" * 1000
    results = [
        None,
        {"status": 409},
        faults.item_error(429, "busy", wordy),
        faults.item_error(503, "gone", wordy),
    ]

    def number_of(document):
        return int(json.loads(document)["message"].split()[1])

    def interleave(request):
        sends.update(number_of(document) for _, document in request.items)
        if stored := [item for item in request.items if number_of(item[1]) % 4 == 1]:
            request.forward(b"".join(b"%s\n%s\n" % item for item in stored))
        return faults.rewrite_items(lambda _, document: results[number_of(document) % 4])(request)

    fault = proxy.inject(interleave, when=lambda request: "/_bulk?" in request.path)
    send(pipe, numbered(8000), size=8000)
    fault.wait_fired(3)
    assert committed(pipe) == 1
    fault.cancel()
    settle(pipe)
    assert {count for number, count in sends.items() if number % 4 < 2} == {1}
    assert min(count for number, count in sends.items() if number % 4 >= 2) >= 3
    sink.stop()


@pytest.mark.parametrize("hang_up", [False, True])
def test_bodies_over_a_cap_are_split_and_only_a_lone_giant_is_dead_lettered(pipe, hang_up):
    sink, proxy = proxied_sink(pipe)
    cap = proxy.inject(faults.cap_body(1_000_000, hang_up))
    stream = Stream()
    send(pipe, numbered(5000), size=5000, stream=stream)
    send(pipe, numbered(4, "large", width=400_000), size=1, stream=stream)
    giant = "\x01" * 200_000  # six times that as JSON
    pipe.kafka.produce(pipe.topic, [stream.block(["before", giant, "after"])])
    pipe.written += ["before", "after"]
    settle(pipe)
    assert cap.fired >= 3
    (letter,) = dead_letters(pipe)
    assert [event.text for event in events_of(letter)] == [giant]
    assert letter.headers["dead.reason"].startswith(b"too_large")
    sink.stop()


CONDITIONS = {
    "shard limit": (400, "validation_exception", "this action would add [2] shards, but [1000]/[1000] open"),
    "old shard limit": (400, "illegal_argument_exception", "currently has [999]/[1000] maximum shards open"),
    "flood stage": (429, "cluster_block_exception", "disk usage exceeded flood-stage watermark"),
    "privileges": (403, "security_exception", "action is unauthorized"),
    "unheard of": (400, "novel_exception", "something else"),
}


def test_cluster_conditions_are_held_whatever_their_status(pipe):
    sink, proxy = proxied_sink(pipe)
    for name, error in CONDITIONS.items():
        before = committed(pipe)
        fault = proxy.inject(faults.rewrite_items(lambda *_, error=error: faults.item_error(*error)))
        send(pipe, numbered(10, name))
        fault.wait_fired(3)
        sink.wait_for_log(f"holding .*{error[1]}")
        assert committed(pipe) == before
        fault.cancel()
        settle(pipe)
    assert sink.metric("logonce_sink_documents_total", outcome="indexed") == len(pipe.written)
    assert not dead_letters(pipe)


def test_a_blocked_index_loses_nothing_and_stalls_no_other_topic(pipe):
    other = f"{pipe.topic}-other"
    pipe.kafka.create_topic(other)
    topics = [pipe.topic, {"name": other, "index": f"logs-{other}-default"}]
    sink = running_sink(pipe, kafka={"topics": topics}, lanes=1)
    pipe.search.request("PUT", f"/{pipe.index}/_settings", {"index.blocks.write": True})
    send(pipe, numbered(600, "blocked", width=10_000), size=20)
    sink.wait_for_log(f"holding {pipe.topic}: .*cluster_block_exception")
    send(pipe, numbered(600, "flowing", width=10_000), size=20, topic=other)
    wait_until(lambda: not pipe.kafka.lag(pipe.group, other), "the other topic")
    wait_metric(sink, "held_seconds", 0.001, topic=pipe.topic)
    assert sink.metric("logonce_sink_held_seconds", topic=other) == 0
    assert committed(pipe) == 1
    pipe.search.request("PUT", f"/{pipe.index}/_settings", {"index.blocks.write": None})
    settle(pipe)
    sink.stop()


def test_a_document_refused_for_its_content_is_indexed_as_text_with_the_reason(pipe):
    sink = running_sink(pipe)
    pipe.search.request("PUT", f"/{pipe.index}/_mapping", {"properties": {"shape": {"type": "object"}}})
    values = [{"a": "x"}, {"a": "y"}, "classified", {"a": "z"}]
    beat = {"@metadata": {"beat": "filebeat"}}
    lines = [json.dumps({**beat, "message": f"m{n}", "shape": value}) for n, value in enumerate(values)]
    pipe.kafka.produce(pipe.topic, lines)
    pipe.written += ["m0", "m1", lines[2], "m3"]
    settle(pipe)
    documents = {document["message"]: document for document in pipe.documents()}
    assert "mapper_parsing_exception" in json.dumps(documents[lines[2]])
    assert documents["m3"]["shape"] == {"a": "z"}
    assert "classified" not in sink.log


def test_a_document_in_the_failure_store_counts_as_refused(pipe):
    sink, proxy = proxied_sink(pipe)
    diverted = {"status": 201, "failure_store": "used"}
    fault = proxy.inject(faults.rewrite_items(lambda at, _: diverted if at == 3 else None), times=1)
    send(pipe, numbered(10))
    settle(pipe)
    assert fault.fired == 1
    assert sink.metric("logonce_sink_documents_total", outcome="plain_text") == 1


def test_refusals_are_logged_once_and_quote_nothing(pipe):
    sink, proxy = proxied_sink(pipe)
    proxy.inject(faults.rewrite_items(refuse_poison))
    for rounds in range(1, 4):
        pipe.kafka.produce(pipe.topic, Stream().blocks(numbered(300, "poison")))
        wait_metric(sink, "dead_letters_total", 300 * rounds)
    assert sink.log.count("refuses some documents") == sink.log.count("could not be indexed") == 1
    assert "poison" not in sink.log


def test_the_commit_waits_until_the_dead_letter_is_stored(pipe):
    topic = f"{pipe.group}-dead-letters"
    pipe.kafka.create_topic(topic, config={"max.message.bytes": 100})
    sink, proxy = proxied_sink(pipe)
    proxy.inject(faults.rewrite_items(refuse_poison))
    pipe.kafka.produce(pipe.topic, [Stream().block(["good", "poison"])])
    pipe.written.append("good")
    sink.wait_for_log(f"cannot write to the dead-letter topic {topic}: .*too large")
    assert committed(pipe) == 1
    pipe.kafka.delete_topic(topic)
    settle(pipe)
    (letter,) = dead_letters(pipe)
    assert [(event.text, event.offset) for event in events_of(letter)] == [("poison", 5)]
    assert (letter.headers["dead.topic"], letter.headers["dead.offset"]) == (pipe.topic.encode(), b"1")
    sink.stop()


def test_failing_lookups_hold_at_first_and_then_give_way_to_writing(pipe):
    sink, proxy = proxied_sink(pipe, elasticsearch={"lookup_patience": "3s"})
    partial = {"timed_out": False, "_shards": {"total": 2, "successful": 1, "failed": 1}}
    lookups = proxy.inject(lambda _: Reply.of(partial), when=is_lookup)
    proxy.inject(lambda _: DROP, times=1)
    send(pipe, numbered(50))
    settle(pipe)
    assert lookups.fired >= 2
    assert sink.metric("logonce_sink_unchecked_documents_total") == 50
    assert "indexing without a lookup" in sink.log


def test_lookups_that_fail_along_with_writes_are_not_given_up(pipe):
    sink, proxy = proxied_sink(pipe, elasticsearch={"lookup_patience": "0"})
    lookups = proxy.inject(faults.refuse(403), when=is_lookup)
    proxy.inject(faults.drop_reply, times=1)
    writes = proxy.inject(faults.refuse(403), when=lambda request: "/_bulk?" in request.path)
    send(pipe, numbered(50))
    writes.wait_fired()
    pipe.search.rollover(pipe.index)
    lookups.cancel()
    settle(pipe)
    assert sink.metric("logonce_sink_documents_total", outcome="present") == 50
    assert sink.metric("logonce_sink_unchecked_documents_total") == 0


def test_a_deleted_stream_comes_back_with_its_template(pipe):
    sink = running_sink(pipe)
    pipe.search.delete_all(f"*{pipe.name}*")
    pipe.written.clear()
    send(pipe, numbered(10))
    settle(pipe)
    (stream,) = pipe.search.request("GET", f"/_data_stream/{pipe.index}")["data_streams"]
    assert stream["template"] == f"logonce-{pipe.index}"
    assert "installed again" in sink.log


def test_a_lane_moves_on_from_a_node_that_is_down_or_silent(pipe):
    down, silent, good = (pipe.search_proxy() for _ in range(3))
    down.down()
    silent.freeze()
    search = {"urls": [down.url, silent.url, good.url], "timeout": "5s"}
    sink = running_sink(pipe, elasticsearch=search, lanes=1)
    assert silent.held
    assert good.count("_bulk")
    wait_ready(sink)


def test_gzip_a_pipeline_and_a_login_from_the_url(pipe):
    steps = [
        {"fail": {"message": "no", "ignore_failure": True}},
        {"set": {"field": "tags", "value": "piped"}},
    ]
    pipe.search.request("PUT", f"/_ingest/pipeline/{pipe.name}", {"processors": steps})
    proxy = pipe.search_proxy()
    url = proxy.url.replace("//", "//shipper:hunter%402@") + "/"
    search = {"urls": [url], "gzip": True, "pipeline": pipe.name, "headers": {"X-Tenant": "a"}}
    fault = proxy.inject(faults.refuse(401), times=4)
    send(pipe, numbered(1000))
    said = pipe.sink(elasticsearch=search).once().stderr
    pipe.wait_indexed()
    assert {document["tags"] for document in pipe.documents()} == {"piped"}
    headers = next(headers for _, path, headers in proxy.seen if "_bulk" in path)
    assert (headers["Content-Encoding"], headers["X-Tenant"]) == ("gzip", "a")
    assert headers["Authorization"] == "Basic " + base64.b64encode(b"shipper:hunter@2").decode()
    assert fault.fired == 4
    assert "answered 401" in said
    assert "hunter" not in said


def test_a_missing_pipeline_holds_and_one_that_fails_on_a_line_sets_it_aside(pipe):
    sink = pipe.sink(elasticsearch={"pipeline": pipe.name}).start()
    pipe.kafka.produce(pipe.topic, [Stream().block(["1", "not a number", "2"])])
    sink.wait_for_log("holding .*pipeline with id")
    convert = {"convert": {"field": "message", "target_field": "count", "type": "integer"}}
    pipe.search.request("PUT", f"/_ingest/pipeline/{pipe.name}", {"processors": [convert]})
    pipe.wait_consumed()
    pipe.kafka.produce(pipe.topic, [Stream().block(["alone"])])
    pipe.wait_consumed()
    pipe.wait_indexed(["1", "2"])
    assert [letter.value for letter in dead_letters(pipe)] == [b"not a number\n", b"alone\n"]


def test_an_alias_is_written_to_and_looked_up_across_its_rollover(pipe):
    pipe.search.request("PUT", f"/{pipe.index}-000001", {"aliases": {pipe.index: {"is_write_index": True}}})
    sink, proxy = proxied_sink(pipe)

    def roll_over(request):
        request.forward()
        pipe.search.rollover(pipe.index)
        return DROP

    fault = proxy.inject(roll_over, times=1)
    send(pipe, numbered(100))
    settle(pipe)
    send(pipe, ["last"])
    settle(pipe)
    assert fault.fired == 1
    assert Counter(hit["_index"][-6:] for hit in pipe.hits()) == {"000001": 110, "000002": 1}
    sink.stop()


def test_a_plain_index_gets_the_template(pipe):
    send(pipe, numbered(10))
    pipe.sink(elasticsearch={"data_stream": False}).once()
    assert {hit["_index"] for hit in pipe.hits()} == {pipe.index}
    mapping = pipe.search.request("GET", f"/{pipe.index}/_mapping")[pipe.index]["mappings"]
    assert mapping["properties"]["message"]["type"] == "match_only_text"

"""Records that other producers write."""

import json

import pytest
from harness import http_faults as faults
from harness import numbered
from harness.http_proxy import DROP
from harness.kafka import Record
from harness.search import field
from sink_support import recreate_topic, settle

PLACES = {
    "fields": (
        {"fields": ["host.name", "event.id"]},
        lambda name, text: Record(
            json.dumps({"host": {"name": "a"}, "event": {"id": name}, "message": text})
        ),
    ),
    "header": ({"header": "id"}, lambda name, text: Record(text, headers={"id": name})),
    "key": ({"key": True}, lambda name, text: Record(text, key=name)),
}


@pytest.mark.parametrize("place", PLACES)
def test_an_event_id_is_indexed_once_across_partitions_and_rollover(pipe, place):
    where, record = PLACES[place]
    pipe.kafka.create_topic(pipe.topic, 3)
    sink = pipe.sink(kafka={"topics": [{"name": pipe.topic, "id": where}]})
    lines = numbered(500)
    pipe.kafka.produce(pipe.topic, [record(f"id {line}", line) for line in lines for _ in range(2)])
    pipe.kafka.produce(pipe.topic, [record("a", "same text"), record("b", "same text"), "no id", "no id"])
    sink.once()
    keys = list(pipe.redis.scan_iter(f"logonce:{pipe.group}:id:*", count=10000))
    assert len(keys) == 502
    assert pipe.redis.ttl(keys[0]) > 604_000
    pipe.search.rollover(pipe.index)
    pipe.kafka.produce(pipe.topic, [record(f"id {line}", "sent again with other text") for line in lines])
    assert json.loads(sink.run("--once", "--json").stdout)["duplicate_records"] == 500
    pipe.wait_indexed(lines + ["same text", "no id"] * 2)


def test_an_id_that_was_claimed_and_never_indexed_is_not_lost(pipe):
    proxy = pipe.search_proxy()
    fault = proxy.inject(faults.refuse(429))
    topics = [{"name": pipe.topic, "id": {"key": True}}]
    sink = pipe.sink(kafka={"topics": topics}, elasticsearch={"urls": [proxy.url]}).start()
    pipe.written = numbered(100)
    pipe.kafka.produce(pipe.topic, [Record(line, key=line) for line in pipe.written])
    fault.wait_fired()
    sink.kill()
    assert list(pipe.redis.scan_iter(f"logonce:{pipe.group}:id:*", count=10000))
    fault.cancel()
    sink.once()
    pipe.wait_indexed()


def test_redelivery_without_ids_adds_nothing_and_a_recreated_topic_loses_nothing(pipe):
    proxy = pipe.search_proxy()
    sink = pipe.sink(elasticsearch={"urls": [proxy.url]})
    pipe.written = ["equal"] * 10 + numbered(990, "old")
    pipe.kafka.produce(pipe.topic, pipe.written)
    fault = proxy.inject(lambda request: request.forward() and DROP, times=1)
    sink.once()
    assert fault.fired == 1
    pipe.search.rollover(pipe.index)
    pipe.kafka.delete_group(pipe.group)
    sink.once()
    pipe.wait_indexed()

    recreate_topic(pipe)
    again = ["equal"] * 10 + numbered(990, "new")
    pipe.kafka.produce(pipe.topic, again)
    pipe.written += again
    sink.once()
    settle(pipe)


def test_each_topic_has_its_index_and_documents_sort_in_the_order_of_their_key(pipe):
    orders, audit = f"{pipe.topic}-Orders", f"{pipe.topic}-audit"
    pipe.kafka.create_topic(orders, 4)
    steps = numbered(400)
    pipe.kafka.produce(orders, [Record(step, key=f"order {n % 5}") for n, step in enumerate(steps)])
    pipe.kafka.produce(audit, ["level=warn msg=careful"])
    topics = [orders, {"name": audit, "index": f"audit-{pipe.name}", "parser": "logfmt"}]
    pipe.sink(kafka={"topics": topics}, elasticsearch={"index": None}).once()
    assert [hit["_source"]["message"] for hit in pipe.search.hits(f"audit-{pipe.name}")] == ["careful"]
    query = {"size": 1000, "sort": ["kafka.partition", "kafka.offset"]}
    pipe.search.refresh(f"*{pipe.name}*")
    hits = pipe.search.request("POST", f"/logs-{orders.lower()}-default/_search", query)["hits"]["hits"]
    ordered = [hit["_source"]["message"] for hit in hits]
    for key in range(5):
        assert [step for step in ordered if step in steps[key::5]] == steps[key::5]


def test_filebeat_events_are_deduplicated_by_the_documented_recipe(pipe):
    def event(offset, text):
        return json.dumps(
            {
                "@timestamp": "2026-03-01T10:00:00.000Z",
                "@metadata": {"beat": "filebeat", "type": "_doc", "version": "8.15.0", "_id": f"fp{offset}"},
                "message": text,
                "log": {"offset": offset, "file": {"path": "/var/log/a.log"}},
                "host": {"name": "web-7"},
            }
        )

    pipe.kafka.produce(pipe.topic, [event(0, "one"), event(4, "one"), event(0, "one")])
    pipe.sink(kafka={"topics": [{"name": pipe.topic, "id": {"fields": "@metadata._id"}}]}).once()
    found = [(d["@timestamp"][:10], field(d, "host.name"), field(d, "log.offset")) for d in pipe.documents()]
    assert sorted(found) == [("2026-03-01", "web-7", 0), ("2026-03-01", "web-7", 4)]

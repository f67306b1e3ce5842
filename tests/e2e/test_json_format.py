"""kafka.format: json, as another consumer sees it and as our sink does."""

import json
import shutil

from harness.lines import numbered

AS_JSON = {"format": "json"}
STAMP = "2027-01-02T14:35:11.123456789Z"


def records(pipe):
    return [(record.key.decode(), json.loads(record.value)) for record in pipe.kafka.records(pipe.topic)]


def test_each_event_is_one_ecs_record_keyed_by_its_file(pipe):
    path = pipe.write("app.log", [f'{STAMP} stderr F say "hé"', f"{STAMP} stdout F bad \udcff"])
    pipe.agent(
        source={"container": True, "fields": {"team": "shop"}}, kafka=AS_JSON, host_name="web-1"
    ).once()
    (key, first), (_, second) = records(pipe)
    assert len(first.pop("event")["id"]) == 24
    assert first == {
        "logonce": {"format": 1, "source": "app"},
        "labels": {"team": "shop"},
        "host": {"name": "web-1"},
        "log": {"file": {"path": str(path), "id": key}, "offset": 0, "span": 50},
        "stream": "stderr",
        "@timestamp": STAMP,
        "message": 'say "hé"',
    }
    assert (second["message"], second["log"]["flags"]) == (r"bad \xFF", ["invalid_utf8"])


def test_the_sink_makes_the_same_documents_of_either_format(pipe):
    lines = [*numbered(3000), "", 'quote " and \\xFF', "bad \udcff\x01", "secret", '{"level":"info","n":1}']
    pipe.write("caf\udce9.log", lines)
    source = {"fields": {"team": "shop"}, "redact": ["secret"], "parser": "json"}
    agent = pipe.agent(source=source, kafka=AS_JSON)
    agent.once()
    sink = pipe.sink()
    sink.once()

    def documents():
        return {hit["_id"]: {**hit["_source"], "@timestamp": None} for hit in pipe.hits()}

    from_json = documents()
    assert len(from_json) == len(lines) - 1
    assert set(from_json) == {record["event"]["id"] for _, record in records(pipe)}

    pipe.search.delete_all(f"*{pipe.name}*")
    pipe.forget_ledger()
    shutil.rmtree(agent.config["state_dir"])
    agent.configure(kafka={"format": "blocks"}).once()
    sink.once()
    assert documents() == from_json


def test_a_line_that_escapes_to_more_than_kafka_takes_arrives_in_pieces(pipe):
    line = "".join(f"\x01\x02\x03{number}" for number in range(50000))
    pipe.write("app.log", [*numbered(50), line, "after"])
    pipe.agent(kafka={**AS_JSON, "properties": {"compression.codec": "none"}}).once()
    pipe.sink().once()
    documents = sorted(pipe.documents(), key=lambda document: document["log"]["offset"])
    pieces = documents[50:-1]
    assert [document["message"] for document in documents[:50] + documents[-1:]] == [*numbered(50), "after"]
    assert "".join(piece["message"] for piece in pieces) == line
    assert all(piece["log"]["flags"] == ["split"] for piece in pieces)

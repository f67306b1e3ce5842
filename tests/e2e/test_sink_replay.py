"""`replay` and `dead-letters`."""

import json
import time

from harness import http_faults as faults
from harness import numbered
from harness.blocks import Stream
from harness.kafka import Record
from sink_support import dead_letters, running_sink, send, settle


def replay(sink, *args, status=0):
    return json.loads(sink.run("replay", "--json", *args, status=status).stdout)


def test_replay_restores_deleted_documents_and_a_deleted_index_beside_a_running_sink(pipe):
    sink = running_sink(pipe, partitions=2)
    records = send(pipe, numbered(3000), partition=1)
    pipe.kafka.produce(pipe.topic, [*records[:5], "foreign"])
    pipe.written.append("foreign")
    settle(pipe)
    pipe.search.rollover(pipe.index)
    pipe.search.delete_hits(pipe.hits()[1000:1200])
    assert replay(sink, "--since", "1h")["documents_indexed"] == 200
    pipe.wait_indexed()
    assert replay(sink, "--since", "1h")["documents_indexed"] == 0

    pipe.search.delete_all(f"*{pipe.name}*")
    assert replay(sink, "--since", "2001-01-01T00:00:00Z")["documents_indexed"] == len(pipe.written)
    settle(pipe)
    assert sink.log.count("reading 2 partitions") == 1
    sink.stop()


def test_replay_starts_at_the_time_given_and_commits_nothing(pipe):
    stream = Stream()
    old = stream.block(["old"])
    old.timestamp = int(time.time() - 7200) * 1000
    pipe.kafka.produce(pipe.topic, [old, stream.block(["recent"])])
    sink = pipe.sink()
    assert replay(sink, "--since", "1h")["records"] == 1
    pipe.wait_indexed(["recent"])
    assert replay(sink, "--since", "2200-01-01T00:00:00Z")["records"] == 0
    assert not pipe.kafka.committed(pipe.group, pipe.topic)

    pipe.search.rollover(pipe.index)
    sink.once()
    pipe.wait_indexed(["old", "recent"])


def test_replay_says_when_kafka_no_longer_reaches_back(pipe):
    send(pipe, numbered(300))
    sink = pipe.sink()
    assert "reach back" not in sink.run("replay", "--since", "1h").stderr
    pipe.kafka.delete_records(pipe.topic, 0, 2)
    assert "may no longer reach back that far" in sink.run("replay", "--since", "1h").stderr


def test_replay_needs_to_be_told_what(pipe):
    sink = pipe.sink()
    assert "--since or --dead-letters" in sink.run("replay", status=2).stderr
    assert "a duration such as 1h" in sink.run("replay", "--since", "yesterday", status=2).stderr


def test_dead_letters_are_listed_and_replayed_under_their_first_ids(pipe):
    proxy = pipe.search_proxy()
    refusal = faults.item_error(400, "mapper_parsing_exception", "no good")
    fault = proxy.inject(faults.rewrite_items(lambda _, document: refusal if b"poison" in document else None))
    sink = pipe.sink(elasticsearch={"urls": [proxy.url]})
    assert json.loads(sink.run("dead-letters", "--json").stdout) == {"dead_letters": [], "total": 0}
    pipe.kafka.produce(pipe.topic, [Stream("/a.log").block(["good", "poison 1"]), Record("poison 2", "key")])
    sink.once()
    listed = json.loads(sink.run("dead-letters", "--json").stdout)["dead_letters"]
    assert sorted((row["offset"], row["path"], row["file_offset"], row["reason"]) for row in listed) == [
        (0, "/a.log", 5, "mapper_parsing_exception: no good"),
        (1, None, None, "mapper_parsing_exception: no good"),
    ]
    assert "The first 1 are shown" in sink.run("dead-letters", "--limit", "1").stdout

    assert replay(sink, "--dead-letters", status=1)["dead_letters"] == 2
    assert len(dead_letters(pipe)) == 2
    fault.cancel()
    assert replay(sink, "--dead-letters")["documents_indexed"] == 2
    pipe.search.rollover(pipe.index)
    assert replay(sink, "--dead-letters")["documents_indexed"] == 0
    assert replay(sink, "--since", "1h")["documents_indexed"] == 0
    pipe.wait_indexed(["good", "poison 1", "poison 2"])

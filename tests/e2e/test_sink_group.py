"""The sink through faults of Kafka, and among other sinks of its group."""

import re
from pathlib import Path

from harness import http_faults as faults
from harness import numbered, wait_until
from harness.blocks import Stream
from sink_support import (
    committed,
    proxied_sink,
    recreate_topic,
    running_sink,
    send,
    settle,
    wait_members,
    wait_metric,
    wait_ready,
)

SHORT_SESSION = {"session.timeout.ms": 4000, "max.poll.interval.ms": 4000}


def more_than_the_sink_holds(pipe, label, partition=0):
    send(pipe, numbered(600, label, width=10_000), size=20, partition=partition)


def test_a_long_outage_of_the_index_keeps_the_sink_in_its_group_and_its_log_quiet(pipe):
    sink, proxy = proxied_sink(pipe, kafka={"properties": SHORT_SESSION}, lanes=1)
    proxy.down()
    more_than_the_sink_holds(pipe, "held")
    wait_metric(sink, "held_seconds", 12)
    assert proxy.url in wait_ready(sink, False)
    send(pipe, numbered(20, "while paused"), size=1)
    wait_metric(sink, "lag_records", 30 + 20)
    proxy.up()
    settle(pipe)
    wait_ready(sink)
    assert sink.log.count("reading 1 partitions") == 1
    assert len(sink.log.splitlines()) <= 6
    sink.stop()


def test_a_sink_commits_nothing_for_a_partition_that_it_lost(pipe):
    slow, proxy = proxied_sink(pipe, partitions=2)
    gate = faults.Gate(applied=True)
    proxy.inject(gate)
    for partition in (0, 1):
        send(pipe, numbered(100, f"held {partition}"), partition=partition)
    gate.wait_held()
    pipe.search.rollover(pipe.index)
    quick = pipe.sink(metrics=True).start()
    wait_members(pipe, 1, 1)
    for partition in (0, 1):
        send(pipe, numbered(300, f"later {partition}"), partition=partition)

    def finished():
        commits, ends = pipe.kafka.committed(pipe.group, pipe.topic), pipe.kafka.end_offsets(pipe.topic)
        return {partition: end for partition, end in ends.items() if commits.get(partition) == end}

    assert wait_until(finished, "the second sink's commit")
    quick.freeze()  # so that it could not mend a commit that went back
    before = finished()
    gate.open()
    wait_metric(slow, "records_total", 4)
    assert before.items() <= finished().items()
    quick.thaw()
    settle(pipe)


def test_a_frozen_sink_doubts_its_verdicts_when_it_wakes(pipe):
    frozen, proxy = proxied_sink(
        pipe, kafka={"properties": SHORT_SESSION}, elasticsearch={"bulk_size": "64KiB"}
    )
    gate = faults.Gate(applied=True)
    proxy.inject(gate, times=1)
    send(pipe, numbered(2000), size=2000)
    gate.wait_held()
    frozen.freeze()
    gate.open()
    assert pipe.count() < len(pipe.written)
    other = pipe.sink().start()
    settle(pipe)
    pipe.search.rollover(pipe.index)
    other.stop()
    frozen.thaw()
    send(pipe, ["after"])
    settle(pipe)
    frozen.stop()
    pipe.wait_indexed()


def test_a_partition_paused_before_it_left_flows_when_it_comes_back(pipe):
    sink, proxy = proxied_sink(pipe, partitions=2, lanes=1, log={"level": "debug"})
    pressure = proxy.inject(faults.refuse(429))
    for partition in (0, 1):
        more_than_the_sink_holds(pipe, f"held {partition}", partition)
    sink.wait_for_log("pausing")
    other = pipe.sink().start()
    wait_members(pipe, 1, 1)
    pressure.cancel()
    settle(pipe)
    other.stop()
    wait_members(pipe, 2)
    for partition in (0, 1):
        send(pipe, numbered(10, f"back {partition}"), partition=partition)
    settle(pipe)
    sink.stop()


def test_sinks_join_leave_and_die_while_partitions_are_added(pipe):
    streams = [Stream(f"/{n}.log") for n in range(6)]
    rounds = iter(range(100))

    def load(partitions):
        label = next(rounds)
        lines = [numbered(1000, f"round {label} file {n}") for n in range(len(streams))]
        records = [r for n, s in enumerate(streams) for r in s.blocks(lines[n], 50, (n + label) % partitions)]
        pipe.kafka.produce(pipe.topic, records)
        pipe.written += [line for group in lines for line in group]

    first = running_sink(pipe, partitions=2)
    second = pipe.sink().start()
    load(2)
    wait_members(pipe, 1, 1)
    pipe.kafka.add_partitions(pipe.topic, 4)
    load(4)
    load(4)
    wait_members(pipe, 2, 2)
    load(4)
    second.kill()
    third = pipe.sink().start()
    load(4)
    first.stop()
    load(4)
    settle(pipe)
    third.stop()


def test_records_removed_before_they_were_read_are_reported(pipe):
    stream = Stream("/var/log/gap.log")
    send(pipe, numbered(100, "read"), stream=stream)
    sink = pipe.sink()
    sink.once()
    start = stream.end
    pipe.kafka.produce(pipe.topic, stream.blocks(numbered(300, "removed")))
    end = stream.end
    send(pipe, numbered(200, "kept"), stream=stream)
    pipe.kafka.delete_records(pipe.topic, 0, 4)
    said = sink.once().stderr
    assert re.search("3 records .* removed before they were read: offsets 1 to 3 of partition 0", said)
    assert f"bytes {start} to {end} of /var/log/gap.log on web-1 are missing" in said
    pipe.wait_indexed()

    said = pipe.sink(kafka={"group": f"{pipe.group}-new"}).once().stderr
    assert "starts at the oldest record kept; offsets 0 to 3 are gone" in said
    pipe.wait_indexed()


def test_a_gap_with_nothing_after_it_is_reported_once(pipe):
    send(pipe, ["read"])
    sink = pipe.sink()
    sink.once()
    pipe.kafka.produce(pipe.topic, Stream().blocks(numbered(200)))
    pipe.kafka.delete_records(pipe.topic, 0, 3)
    assert "offsets 1 to 2" in sink.once().stderr
    assert "removed" not in sink.once().stderr


def test_a_recreated_topic_is_read_from_its_start(pipe):
    sink = running_sink(pipe)
    send(pipe, numbered(1000, "old"), size=1)
    settle(pipe)
    recreate_topic(pipe)
    send(pipe, numbered(10, "new"), size=1)
    settle(pipe)
    sink.stop()


def test_a_topic_recreated_and_refilled_unseen_is_read_from_its_start(pipe):
    sink = running_sink(pipe, kafka={"properties": {"session.timeout.ms": 30_000}})
    send(pipe, numbered(1000, "old"), size=1)
    settle(pipe)
    sink.freeze()
    recreate_topic(pipe)
    send(pipe, numbered(1200, "new"), size=1)
    sink.thaw()
    pipe.wait_indexed()
    settle(pipe)
    sink.stop()


def test_a_deleted_topic_stalls_no_other(pipe):
    doomed = f"{pipe.topic}-doomed"
    pipe.kafka.create_topic(doomed)
    sink = running_sink(pipe, kafka={"topics": [doomed, pipe.topic]})
    pipe.kafka.delete_topic(doomed)
    sink.wait_for_log(f"the topic {doomed} does not exist")
    send(pipe, numbered(100))
    settle(pipe)
    sink.stop()


def test_sigterm_ends_a_sink_whose_servers_are_all_frozen(pipe):
    kafka, redis = pipe.kafka_proxy(), pipe.redis_proxy()
    sink, search = proxied_sink(pipe, kafka={"brokers": [kafka.address]}, redis={"url": redis.url})
    gate = faults.Gate(applied=True)
    search.inject(gate, times=1)
    send(pipe, numbered(100))
    gate.wait_held()
    kafka.freeze()
    redis.freeze()
    sink.stop(timeout=45)
    assert kafka.held
    assert committed(pipe) == 1
    gate.open()
    pipe.search.rollover(pipe.index)
    pipe.sink().once()
    pipe.wait_indexed()


def test_a_backlog_that_unpacks_a_thousandfold_stays_out_of_memory(pipe):
    pipe.kafka.create_topic(pipe.topic, 100, {"compression.type": "zstd"})
    line = "the same line again and again".ljust(1023, ".")
    for partitions in (range(start, start + 20) for start in range(0, 100, 20)):
        pipe.kafka.produce(
            pipe.topic, [r for n in partitions for r in Stream().blocks([line] * 3000, 250, n)]
        )
    proxy = pipe.search_proxy()
    slow = proxy.inject(faults.rewrite_items(lambda *_: {"status": 201}))
    proxy.bytes_per_second = 8 << 20
    sink = pipe.sink(elasticsearch={"urls": [proxy.url]}, lanes=2)
    sink.env["ASAN_OPTIONS"] = "quarantine_size_mb=0"
    sink.start()
    slow.wait_fired(40)
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{sink.pid}/status").read_text())[1])
    # The backlog is 300 MiB, and the sanitizer doubles what the sink uses.
    assert peak < 160 * 1024

"""The agent against a Kafka that is away, refuses, hangs or loses its topic."""

import random
import string

import pytest
from harness import compare, numbered, wait_until
from harness.kafka_proxy import MESSAGE_TOO_LARGE, OUT_OF_ORDER_SEQUENCE

SMALL_LIMIT = {"max.message.bytes": 20000}


def noise(length, seed, alphabet=string.ascii_letters):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def wait_for_all(pipe, lines=None, topic=None):
    """Kafka may hold a line twice after a kill or a new client; the sink takes that out."""
    lines = pipe.written if lines is None else lines
    wait_until(
        lambda: not compare(pipe.produced(topic), lines).lost,
        lambda: str(compare(pipe.produced(topic), lines)),
    )
    assert not compare(pipe.produced(topic), lines).foreign


def proxied_agent(pipe, **kafka):
    proxy = pipe.kafka_proxy()
    agent = pipe.agent(kafka={"brokers": [proxy.address], **kafka}, metrics=True, shutdown_timeout="1s")
    pipe.write("a.log", numbered(100, "first"))
    agent.start()
    pipe.wait_produced()
    wait_until(lambda: not agent.metric("logonce_agent_unacknowledged_bytes"), "the acknowledgements")
    return proxy, agent


def test_a_missing_topic_is_created_with_several_partitions(pipe):
    pipe.write("a.log", numbered(10))
    pipe.agent().once()
    pipe.wait_produced()
    assert len(pipe.kafka.partitions(pipe.topic)) == 6


def test_a_first_batch_that_is_refused_while_the_second_is_stored_is_sent_again(pipe):
    # A broker takes any first sequence number, and librdkafka then believes in the ones before it.
    pipe.kafka.create_topic(pipe.topic, 1)
    proxy = pipe.kafka_proxy()
    proxy.late_leader_of = pipe.topic
    pipe.write("a.log", numbered(1000, width=1000))
    pipe.agent(kafka={"brokers": [proxy.address]}).once()
    assert proxy.late_leader_of is None
    assert not compare(pipe.produced(), pipe.written)


def test_an_outage_is_named_once_and_a_kill_during_it_leaves_no_gap(pipe):
    proxy, agent = proxied_agent(pipe, stall_timeout="1s")
    proxy.down()
    pipe.write("a.log", numbered(5000, "during"))
    agent.wait_for_log("cannot connect to Kafka.*refused")
    wait_until(lambda: agent.metric("logonce_stalled_seconds") > 4, "the outage to outlast the stall timeout")
    status, cause = agent.http("/readyz")
    assert (status, "cannot connect to Kafka" in cause) == (503, True)
    assert len(agent.log.splitlines()) <= 8
    agent.kill()
    pipe.write("a.log", numbered(100, "after"))
    agent.start().wait_for_log("cannot connect to Kafka")
    proxy.up()
    wait_for_all(pipe)
    wait_until(lambda: agent.http("/readyz")[0] == 200, "readiness")
    agent.stop()


def test_an_idle_agent_notices_that_the_outage_is_over(pipe):
    proxy, agent = proxied_agent(pipe)
    agent.configure(metrics={"stall_after": "1s"})
    agent.stop()
    agent.start()
    wait_until(lambda: agent.http("/readyz")[0] == 200, "readiness")
    proxy.down()
    wait_until(lambda: agent.http("/healthz")[0] == 503, "the health check to fail")
    proxy.up()
    wait_until(lambda: agent.http("/healthz") == (200, "ok\n"), "health")


def test_batches_over_the_topics_limit_are_sent_again_smaller(pipe):
    pipe.kafka.create_topic(pipe.topic, config=SMALL_LIMIT)
    proxy = pipe.kafka_proxy()
    for name in range(20):
        pipe.write(f"{name}.log", [noise(100, f"{name} {n}") for n in range(100 if name else 5000)])
    pipe.agent(kafka={"brokers": [proxy.address]}).once()
    pipe.wait_produced()
    assert proxy.produce_results[MESSAGE_TOO_LARGE]


def test_an_event_over_the_topics_limit_arrives_in_the_same_pieces_each_time(pipe):
    pipe.kafka.create_topic(pipe.topic, config=SMALL_LIMIT)
    giant = noise(90000, 1, "aé語😀\x01\x02" + string.digits)
    before, after = numbered(300, "before"), numbered(300, "after")
    path = pipe.write("a.log", [*before, giant, *after])
    agent = pipe.agent()
    agent.once()
    events = sorted(pipe.events(), key=lambda event: event.offset)
    pieces = events[300:-300]
    assert [event.text for event in events[:300] + events[-300:]] == before + after
    assert len(pieces) > 1
    assert "".join(piece.text for piece in pieces) == giant
    assert all("split" in piece.flags for piece in pieces)
    data = path.read_bytes()
    assert all(data.startswith(piece.text.encode(), piece.offset) for piece in pieces)
    agent.run("resend", path)
    assert {(event.offset, event.text) for event in pipe.events()} == {(e.offset, e.text) for e in events}


def test_a_line_of_control_characters_arrives_whole(pipe):
    pipe.write("a.log", ["\x01" * 400000, *numbered(10)])
    pipe.agent().once()
    pipe.wait_produced()


def test_a_fatal_producer_error_brings_a_new_client_that_sends_from_memory(pipe):
    proxy, agent = proxied_agent(pipe)
    proxy.produce_errors.append(OUT_OF_ORDER_SEQUENCE)
    pipe.write("a.log", numbered(20000, "second"))
    wait_until(lambda: agent.metric("logonce_agent_producer_rebuilds_total"), "a new client")
    pipe.write("a.log", numbered(100, "third"))
    wait_for_all(pipe)
    wait_until(lambda: agent.http("/readyz")[0] == 200, "readiness")
    agent.stop()


def test_a_silent_stall_is_noticed_and_ends_unattended(pipe):
    proxy, agent = proxied_agent(pipe, stall_timeout="2s")
    proxy.freeze()
    pipe.write("a.log", numbered(100, "second"))
    agent.wait_for_log("Kafka does not acknowledge")
    wait_until(lambda: agent.metric("logonce_agent_producer_rebuilds_total"), "a new client")
    proxy.up()
    wait_for_all(pipe)
    wait_until(lambda: agent.http("/readyz")[0] == 200, "readiness")
    agent.stop()


def test_a_stop_while_the_broker_is_frozen_ends_in_time_and_loses_nothing(pipe):
    proxy, agent = proxied_agent(pipe)
    proxy.freeze()
    pipe.write("a.log", numbered(1000, "second"))
    wait_until(
        lambda: proxy.held and agent.metric("logonce_agent_unacknowledged_bytes"), "a record to be held"
    )
    agent.stop(timeout=30)
    assert "before Kafka had acknowledged" in agent.log
    proxy.down()
    proxy.up()
    agent.once()
    wait_for_all(pipe)


def test_a_deleted_topic_comes_back_while_another_keeps_flowing(pipe):
    other = f"{pipe.name}-other"
    agent = pipe.agent(
        kafka={"stall_timeout": "5s"},
        sources=[
            {"name": "a", "paths": [pipe.logs / "a.log"]},
            {"name": "b", "paths": [pipe.logs / "b.log"], "topic": other},
        ],
        metrics=True,
    )
    pipe.write("a.log", numbered(10, "old"))
    agent.start()
    pipe.wait_produced()
    wait_until(lambda: not agent.metric("logonce_agent_unacknowledged_bytes"), "the acknowledgements")
    pipe.kafka.delete_topic(pipe.topic)
    wait_until(lambda: not pipe.kafka.partitions(pipe.topic), "the topic to go")
    pipe.write("a.log", numbered(100, "a"))
    pipe.write("b.log", numbered(100, "b"))
    wait_for_all(pipe, numbered(100, "b"), other)
    wait_for_all(pipe, numbered(100, "a"))
    agent.stop()


def test_a_topic_that_takes_nothing_stalls_no_other(pipe):
    dead = f"{pipe.name}-dead"
    pipe.kafka.create_topic(dead, config={"max.message.bytes": 100})
    pipe.write("dead.log", numbered(100000, "dead", width=100))
    agent = pipe.agent(
        sources=[
            {"name": "dead", "paths": [pipe.logs / "dead.log"], "topic": dead},
            {"name": "live", "paths": [pipe.logs / "live.log"]},
        ]
    ).start()
    agent.wait_for_log(f"topic {dead}: even the smallest record is too large")
    pipe.write("live.log", numbered(30000, "live"))
    pipe.wait_produced(numbered(30000, "live"))
    pipe.kafka.configure_topic(dead, {"max.message.bytes": 1000000})
    agent.wait_for_log(f"topic {dead} takes records again")


@pytest.fixture
def two_brokers(pipe):
    return pipe.private_kafka(2, settings={"auto.create.topics.enable": "false", "min.insync.replicas": 1})


def test_a_topic_recreated_on_another_leader_takes_records_again(pipe, two_brokers):
    pipe.kafka.create_topic(pipe.topic, replica_assignment=[[2, 1]])
    agent = pipe.agent(kafka={"stall_timeout": "5s"}, metrics=True).start()

    def deliver(label, expected=None):
        pipe.write("a.log", numbered(100, label))
        wait_for_all(pipe, expected)
        wait_until(lambda: not agent.metric("logonce_agent_unacknowledged_bytes"), "the acknowledgements")

    deliver("first")
    two_brokers.brokers[1].stop()
    deliver("second")
    assert pipe.kafka.partitions(pipe.topic)[0].leader == 1
    two_brokers.start()
    pipe.kafka.delete_topic(pipe.topic)
    pipe.kafka.create_topic(pipe.topic, replica_assignment=[[2]])
    deliver("third", numbered(100, "third"))
    agent.stop()


def test_a_new_client_finds_the_cluster_when_the_configured_broker_is_down(pipe, two_brokers):
    dead = f"{pipe.name}-dead"
    pipe.kafka.create_topic(pipe.topic, replica_assignment=[[1]])
    pipe.kafka.create_topic(dead, replica_assignment=[[2]])
    sources = [{"name": name, "paths": [pipe.logs / name], "topic": name} for name in (pipe.topic, dead)]
    kafka = {"brokers": [two_brokers.brokers[1].address], "stall_timeout": "3s"}
    agent = pipe.agent(kafka=kafka, sources=sources, metrics=True).start()
    pipe.write(pipe.topic, numbered(10, "before"))
    pipe.wait_produced()
    two_brokers.brokers[1].stop()
    pipe.write(dead, numbered(10, "stuck"))
    wait_until(lambda: agent.metric("logonce_agent_producer_rebuilds_total"), "a new client")
    pipe.write(pipe.topic, numbered(10, "after"))
    wait_for_all(pipe, numbered(10, "before") + numbered(10, "after"))


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_topic_is_refused_at_start(pipe, policy):
    pipe.kafka.create_topic(pipe.topic, config={"cleanup.policy": policy})
    pipe.write("a.log", numbered(10))
    assert "compaction keeps one record per file" in pipe.agent().run(status=1).stderr
    assert not pipe.produced()


def test_waiting_for_a_frozen_broker_does_not_spin(pipe):
    proxy, agent = proxied_agent(pipe, stall_timeout="12s")
    proxy.freeze()
    pipe.write("a.log", numbered(50000, "second", width=100))
    wait_until(lambda: agent.metric("logonce_agent_unacknowledged_bytes") > 1_000_000, "a backlog")
    before = agent.metric("process_cpu_seconds_total")
    agent.wait_for_log("Kafka does not acknowledge")
    assert agent.metric("process_cpu_seconds_total") - before < 1

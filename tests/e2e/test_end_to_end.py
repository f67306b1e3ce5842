"""The main job: files to documents through both programs, every line once."""

import re
import shutil

import pytest
from harness import assert_same_lines, numbered, wait_until
from harness.search import field


def write_tree(pipe):
    pipe.write("unix.log", numbered(2000, "unix", width=160))
    pipe.write("a/b/c/windows.log", numbered(2000, "windows"), end="\r\n")
    pipe.write("a/unfinished.log", numbered(10, "finished"), end="\r\n")
    pipe.write("a/unfinished.log", ["no final newline"], end="")
    pipe.write("a/b/same.log", ["an equal line"] * 50)
    pipe.write("a/b/same too.log", ["an equal line"] * 50)
    pipe.write("журналы/日本語.log", ['größe "quoted" back\\slash\ttab 請求 🙂'])


def test_a_tree_of_logs_is_indexed_line_for_line(pipe):
    write_tree(pipe)
    pipe.agent().once()
    pipe.sink().once()

    documents = pipe.documents()
    assert_same_lines([document["message"] for document in documents], pipe.written)
    contents = {str(path): path.read_bytes() for path in pipe.logs.rglob("*.log")}
    for document in documents:
        content = contents[field(document, "log.file.path")]
        assert content.startswith(document["message"].encode(), field(document, "log.offset"))
        assert field(document, "host.name")
        assert document["@timestamp"]
    assert len({field(document, "log.file.id") for document in documents}) == len(contents)


def test_a_second_run_and_a_reset_of_the_group_add_nothing(pipe):
    write_tree(pipe)
    agent, sink = pipe.agent(), pipe.sink()
    agent.once()
    sink.once()
    produced = pipe.kafka.end_offsets(pipe.topic)

    agent.once()
    sink.once()
    assert pipe.kafka.end_offsets(pipe.topic) == produced
    assert_same_lines(pipe.indexed(), pipe.written)

    pipe.kafka.delete_group(pipe.group)
    pipe.search.rollover(pipe.index)
    sink.once()
    assert pipe.kafka.lag(pipe.group, pipe.topic) == 0
    assert_same_lines(pipe.indexed(), pipe.written)


def test_once_prints_how_much_it_shipped(pipe):
    pipe.write("app.log", numbered(731))
    for program in (pipe.agent(), pipe.sink()):
        result = program.once()
        assert re.search(r"\b731\b", result.stdout + result.stderr)
        assert "\r" not in result.stderr, "a progress bar belongs on a terminal only"


def test_a_live_writer_loses_and_doubles_nothing_through_kills_of_both_programs(pipe):
    pipe.kafka.create_topic(pipe.topic, 3)
    agent = pipe.agent().start()
    sink = pipe.sink(kafka={"properties": {"group.instance.id": "quick-to-rejoin"}}).start()

    def write():
        for name in ("a.log", "b/c.log"):
            pipe.write(name, numbered(200, name, start=len(pipe.written), width=120))

    for victim in [agent, sink] * 5:
        before = pipe.count()
        wait_until(lambda before=before: write() or pipe.count() > before, "lines to flow")
        write()
        victim.kill().start()

    pipe.wait_indexed()
    agent.stop()
    pipe.wait_consumed()
    sink.stop()
    assert_same_lines(pipe.indexed(), pipe.written)


def test_lost_agent_state_and_a_rollover_add_no_documents(pipe):
    agent, sink = pipe.agent(), pipe.sink()
    for start in (0, 3000):  # two runs, so that the third cuts other blocks
        pipe.write("app.log", numbered(3000, start=start, width=100))
        agent.once()
    sink.once()
    old = pipe.written[:]

    shutil.rmtree(agent.config["state_dir"])
    pipe.search.rollover(pipe.index)
    new = numbered(100, "new")
    pipe.write("app.log", new)
    agent.once()
    sink.once()

    assert_same_lines(pipe.produced(), old * 2 + new)
    assert_same_lines(pipe.indexed(), pipe.written)
    assert len({hit["_index"] for hit in pipe.hits()}) == 2


def test_a_stop_by_sigterm_is_clean_and_the_next_start_sends_nothing_again(pipe):
    agent, sink = pipe.agent(), pipe.sink()
    for run in ("first", "second"):
        pipe.write("app.log", numbered(500, run))
        agent.start()
        sink.start()
        pipe.wait_indexed()
        agent.stop()
        sink.stop()
        assert pipe.kafka.lag(pipe.group, pipe.topic) == 0
    assert_same_lines(pipe.produced(), pipe.written)


def test_both_programs_may_start_before_their_servers(pipe):
    kafka, redis, search = pipe.kafka_proxy(), pipe.redis_proxy(), pipe.search_proxy()
    for proxy in (kafka, redis, search):
        proxy.down()
    pipe.write("app.log", numbered(100))
    brokers = {"brokers": [kafka.address]}
    agent = pipe.agent(kafka=brokers).start()
    sink = pipe.sink(kafka=brokers, redis={"url": redis.url}, elasticsearch={"urls": [search.url]}).start()

    agent.wait_for_log(rf"{kafka.address}.*refused")
    kafka.up()
    pipe.wait_produced()
    pending = {redis, search}
    while pending:  # whichever it needs first, it says so
        named = sink.wait_for_log(
            rf"(?i)(warn|error).*\b({'|'.join(str(proxy.port) for proxy in pending)})\b"
        )
        proxy = next(proxy for proxy in pending if str(proxy.port) == named[2])
        proxy.up()
        pending.remove(proxy)
    pipe.wait_indexed()
    agent.stop()
    sink.stop()


@pytest.mark.parametrize("kind", ["agent", "sink"])
def test_a_program_that_is_waiting_for_its_servers_stops_on_sigterm(pipe, kind):
    kafka = pipe.kafka_proxy()
    kafka.down()
    program = getattr(pipe, kind)(kafka={"brokers": [kafka.address]}).start()
    program.wait_for_log(rf"{kafka.address}.*refused")
    program.stop()


def test_lines_arrive_once_while_a_cluster_loses_its_leaders(pipe):
    cluster = pipe.private_kafka(3)
    pipe.kafka.create_topic(pipe.topic, 2, replica_assignment=[[2, 3, 1], [3, 2, 1]])
    agent, sink = pipe.agent().start(), pipe.sink().start()

    def leaders_after_writing():
        for n in range(8):
            pipe.write(f"{n}.log", numbered(20, start=len(pipe.written)))
        return {partition.leader for partition in pipe.kafka.partitions(pipe.topic).values()}

    for broker in cluster.brokers[1:]:
        pipe.kafka.restore_leaders(pipe.topic)
        wait_until(lambda leader=broker.node_id: leader in leaders_after_writing(), "the broker to lead")
        pipe.wait_indexed()
        leaders_after_writing()
        broker.kill()
        wait_until(lambda leader=broker.node_id: leader not in leaders_after_writing(), "a new leader")
        pipe.wait_indexed()
        if broker is not cluster.brokers[-1]:
            broker.start()

    agent.stop()
    pipe.wait_consumed()
    sink.stop()
    assert_same_lines(pipe.indexed(), pipe.written)

"""The agent's config: reloads, drop-in files and the environment; and its own log."""

import json
import os
import re
import signal
import threading

import pytest
from harness import append, assert_same_lines, numbered, wait_until
from harness.files import (
    EVENTS_ONLY,
    QUICK_TIMERS,
    assert_shipped_once,
    behind_proxy,
    file_ids,
    gzip,
    open_paths,
    sources_of,
    started,
    suffixed,
    wait_deleted_closed,
    wait_distinct,
    wait_for_state,
    wait_open,
    wait_rescans,
)

ANSWERS = re.compile(r"reloaded .*|cannot reload.*")


def reload(agent, **overrides):
    """Returns what the agent says to it."""
    if overrides:
        agent.configure(**overrides)
    before = len(ANSWERS.findall(agent.log))
    agent.signal(signal.SIGHUP)
    return wait_until(lambda: agent.assert_running() or ANSWERS.findall(agent.log)[before:], "the reload")[0]


def source(pipe, name, folder=None, **keys):
    return {"name": name, "paths": [pipe.logs / (folder or name)], **keys}


def test_a_reload_adds_a_source(pipe):
    pipe.write("one/a.log", numbered(10, "one"))
    agent = started(pipe.agent(sources=[source(pipe, "one")], **EVENTS_ONLY))
    pipe.write("two/a.log", numbered(10, "two"))
    append(pipe.logs / "three/a.log", ["skipped"])
    reload(agent, sources=[source(pipe, "one"), source(pipe, "two"), source(pipe, "three", start_at="end")])
    wait_for_state(agent, pipe.logs / "three/a.log", "up to date")
    for name in ("one", "two", "three"):
        pipe.write(f"{name}/a.log", [f"later in {name}"])
    assert_shipped_once(pipe, agent)


def test_a_source_that_is_removed_stops_and_goes_on_from_its_place_when_it_returns(pipe):
    both = [source(pipe, "one"), source(pipe, "two")]
    path = pipe.write("two/a.log", numbered(10, "two"))
    agent = pipe.agent(
        sources=[{"name": "one", "paths": [pipe.logs / "*.log"]}, both[1]], **QUICK_TIMERS
    ).start()
    pipe.wait_produced()
    reload(agent, sources=agent.config["sources"][:1])
    assert str(path) not in open_paths(agent)
    meanwhile = append(path, numbered(10, "meanwhile"))
    pipe.write("a.log", ["one goes on"])
    wait_rescans(pipe, agent, 15)
    pipe.wait_produced()
    reload(agent, sources=both)
    assert_shipped_once(pipe, agent, pipe.written + meanwhile)


@pytest.mark.parametrize("by", ["reload", "restart"])
def test_a_renamed_source_resends_nothing(pipe, by):
    pipe.write("x/a.log", numbered(10))
    agent = pipe.agent(sources=[source(pipe, "old", "x", start_at="beginning")]).start()
    pipe.wait_produced()
    renamed = [source(pipe, "new", "x", start_at="end")]
    if by == "reload":
        reload(agent, sources=renamed)
    else:
        agent.stop()
        agent.configure(sources=renamed)
    pipe.write("x/a.log", numbered(10, "more"))
    assert_shipped_once(pipe, agent)
    assert sources_of(pipe) == ["old", "new"]
    assert len(file_ids(pipe)) == 1


def test_a_source_renamed_while_stopped_still_ships_the_generations_rotated_meanwhile(pipe):
    path = pipe.write("a.log", numbered(10))
    agent = pipe.agent({"paths": [path]})
    agent.once()
    for number in (2, 1):
        gzip(pipe.write("a.log", numbered(10, f"generation {number}")).rename(suffixed(path, f".{number}")))
    pipe.write("a.log", ["live"])
    assert_shipped_once(pipe, agent.configure(sources=[{"name": "renamed", "paths": [path]}]))


def test_a_source_renamed_under_an_outage_still_delivers_its_deleted_files(pipe):
    proxy, agent = behind_proxy(pipe, sources=[source(pipe, "old", "x")])
    proxy.freeze()
    path = pipe.write("x/a.log", numbered(5000, width=1000))
    wait_open(started(agent), path)
    path.unlink()
    wait_for_state(agent, path, "deleted")
    reload(agent, sources=[source(pipe, "new", "x")])
    proxy.up()
    wait_distinct(pipe)
    wait_deleted_closed(agent)


def test_a_reload_applies_new_excludes_fields_and_topics(pipe):
    for name in ("a.log", "b.log"):
        pipe.write(f"x/{name}", [f"before in {name}"])
    agent = pipe.agent(sources=[source(pipe, "x")]).start()
    pipe.wait_produced()
    topic = f"{pipe.name}-other"
    reload(agent, sources=[source(pipe, "x", exclude=["b.log"], fields={"env": "test"}, topic=topic)])
    for name in ("b.log", "a.log"):
        append(pipe.logs / "x" / name, [f"after in {name}"])
    wait_until(lambda: pipe.produced(topic), "the new topic")
    assert_shipped_once(pipe, agent)
    assert [(record.value, record.headers["field.env"]) for record in pipe.kafka.records(topic)] == [
        (b"after in a.log\n", b"test")
    ]


def test_reloads_under_a_busy_writer_lose_and_double_nothing(pipe):
    agent = started(pipe.agent())
    done = threading.Event()

    def write():
        while not done.wait(0.002):
            pipe.write(f"{len(pipe.written) % 3}.log", numbered(10, start=len(pipe.written)))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for turn in range(10):
            assert "reloaded" in reload(agent, rotate_wait=f"{turn + 1}s")
            wait_until(lambda turn=turn: len(pipe.written) > turn * 500, "the writer")
    finally:
        done.set()
        writer.join()
    assert_shipped_once(pipe, agent)


def test_a_bad_config_keeps_the_old_one_running(pipe):
    agent = started(pipe.agent(metrics=True))
    good = agent.config_path.read_text()
    line = good.count("\n") + 1
    for text, cause in [
        (good + "rotate_wiat: 1s\n", f"{agent.config_path}:{line}: unknown key 'rotate_wiat'"),
        (good + "log: [", f"{agent.config_path}:"),
        (good.replace("/state", "/elsewhere"), "state_dir takes a restart"),
    ]:
        agent.config_path.write_text(text)
        assert cause in reload(agent)
        pipe.write("a.log", numbered(10, start=len(pipe.written)))
        pipe.wait_produced()
    agent.config_path.unlink()
    assert "No such file" in reload(agent)
    assert agent.metric("logonce_agent_reload_failures_total") == 4
    assert_shipped_once(pipe, agent.configure())


def test_drop_in_files_add_sources_at_the_start_and_on_reload(pipe):
    agent = pipe.agent(sources=[source(pipe, "main")])
    drop_ins = agent.home / "conf.d"
    append(drop_ins / "list.yaml", [f"- {{name: list, paths: [{pipe.logs}/list]}}"])
    append(drop_ins / "list.yaml.dpkg-old", ["not: [yaml"])
    for name in ("main", "list"):
        pipe.write(f"{name}/a.log", [name])
    agent.start()
    pipe.wait_produced()
    append(drop_ins / "keyed.yml", ["sources:", "  - name: keyed", f"    paths: {pipe.logs}/keyed"])
    append(drop_ins / "single.yaml", ["name: single", f"paths: [{pipe.logs}/single]"])
    for name in ("keyed", "single"):
        pipe.write(f"{name}/a.log", [name])
    reload(agent)
    assert_shipped_once(pipe, agent)
    assert_same_lines(sources_of(pipe), pipe.written)
    append(drop_ins / "single.yaml", ["exlude: x"])
    assert f"{drop_ins}/single.yaml:3: sources: unknown key 'exlude'" in agent.once(status=2).stderr


def test_values_come_from_the_environment(pipe):
    pipe.write("a.log", ["line"])
    agent = pipe.agent({"paths": ["${LOG_FOLDER}/*.log"], "fields": {"zone": "${LOG_ZONE:-none}"}})
    assert "LOG_FOLDER is not set" in agent.once(status=2).stderr
    agent.env["LOG_FOLDER"] = pipe.logs
    assert_shipped_once(pipe, agent)
    assert pipe.kafka.records(pipe.topic)[0].headers["field.zone"] == b"none"


def test_the_own_log_has_one_line_for_each_event_as_text_or_json(pipe):
    name = 'two\nlines \033[31m"quoted" \udcff'
    os.mkfifo(pipe.logs / f"{name} 1")
    agent = started(pipe.agent())
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
    text = agent.log
    assert "passing over" in text
    assert all(re.fullmatch(rf"{stamp} (info|warn)  [ -~]+", line) for line in text.splitlines())

    reload(agent, log={"format": "json"})
    os.mkfifo(pipe.logs / f"{name} 2")
    agent.wait_for_log('"message":"passing over')
    agent.stop()
    entries = [json.loads(line) for line in agent.log[agent.log.index('{"@timestamp') :].splitlines()]
    assert all(
        re.fullmatch(stamp, entry["@timestamp"]) and entry["log.level"] in ("info", "warn")
        for entry in entries
    )
    assert any('two\nlines \033[31m"quoted" \\xFF 2' in entry["message"] for entry in entries)


def test_the_log_level_holds_back_what_is_below_it(pipe):
    os.mkfifo(pipe.logs / "fifo")
    pipe.write("a.log", ["private text"])
    agent = pipe.agent(log={"level": "debug"})
    log = agent.once().stderr
    assert " debug " in log
    assert "private text" not in log
    assert "passing over" in log
    assert not re.search(" (info|debug) ", agent.configure(log={"level": "warn"}).once().stderr)


def test_a_flood_of_one_message_is_cut_short_and_counted(pipe):
    for number in range(1000):
        os.mkfifo(pipe.logs / f"fifo-{number}")
    agent = started(pipe.agent())
    made = 1000

    def one_more_is_shown():
        nonlocal made
        os.mkfifo(pipe.logs / f"fifo-{made}")
        made += 1
        return re.search(r"and (\d+) similar messages not shown", agent.log)

    assert int(wait_until(one_more_is_shown, "the count of what was left out")[1]) > 800
    assert agent.log.count("passing over") < 200

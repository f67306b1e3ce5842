"""`logonce-agent resend`."""

import json
import os

import pytest
from harness import append, assert_same_lines, numbered
from harness.files import (
    assert_shipped_once,
    configure_logrotate,
    distinct,
    gzip,
    logrotate,
    started,
    suffixed,
    wait_for_state,
)


def resend(agent, path, **options):
    return json.loads(agent.run("resend", path, "--json", **options).stdout)


def assert_each_sent_twice_under_one_id(pipe):
    assert_same_lines(pipe.produced(), pipe.written * 2)
    assert_same_lines(distinct(pipe), pipe.written)


@pytest.mark.parametrize("agent_is", ["running", "stopped"])
def test_resend_sends_one_file_again_and_leaves_the_agents_place_alone(pipe, agent_is):
    path = pipe.write("a.log", numbered(100))
    pipe.write("a.log.other", numbered(10, "other"))
    agent = started(pipe.agent())
    wait_for_state(agent, path, "up to date")
    if agent_is == "stopped":
        agent.stop()
    assert resend(agent, path)["events_shipped"] == 100
    resent = [record for record in pipe.kafka.records(pipe.topic) if "resent" in record.headers]
    assert b"".join(record.value for record in resent) == path.read_bytes()
    pipe.write("a.log", numbered(10, "later"))
    assert_shipped_once(pipe, agent, pipe.written + numbered(100))
    assert_same_lines(distinct(pipe), pipe.written)


def test_resend_restores_deleted_documents_and_doubles_none(pipe):
    path = pipe.write("a.log", numbered(1000))
    agent, sink = pipe.agent(), pipe.sink()
    agent.once()
    sink.once()
    pipe.search.delete_hits(pipe.hits()[400:420])
    assert pipe.count() == 980
    resend(agent, path)
    sink.once()
    assert_same_lines(pipe.indexed(), pipe.written)


@pytest.mark.parametrize("mode", ["create", "copytruncate"])
def test_resend_takes_in_rotated_generations(pipe, mode):
    path = pipe.logs / "a.log"
    agent = pipe.agent({"paths": [path]})
    for generation in range(4):
        if generation:
            logrotate(pipe, path, mode, "compress", "delaycompress")
        pipe.write("a.log", numbered(100, f"generation {generation}"))
        agent.once()
    resend(agent, path)
    assert_each_sent_twice_under_one_id(pipe)


@pytest.mark.parametrize("olddir", ["noolddir", "olddir old", "olddir ../attic"])
def test_resend_takes_in_generations_that_never_were_live_under_the_agent(pipe, olddir):
    directives = ["create", "compress", olddir, "createolddir"]
    config = configure_logrotate(pipe, pipe.logs / "*.log", *directives)
    agent = pipe.agent({"paths": [pipe.logs / "*.log"]}, logrotate_config=config)
    agent.once()
    for generation in range(2):
        for name in ("a.log", "b.log"):
            pipe.write(name, [f"{name} {generation}"])
        logrotate(pipe, pipe.logs / "*.log", *directives)
    agent.once()
    resend(agent, pipe.logs / "a.log")
    assert_same_lines(pipe.produced(), [*pipe.written, "a.log 0", "a.log 1"])


def test_resend_finds_a_file_that_was_compressed_since_the_agent_stopped(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent()
    agent.once()
    gzip(path.rename(suffixed(path, ".1")))
    resend(agent, path)
    assert_each_sent_twice_under_one_id(pipe)


def test_resend_takes_a_directory_by_a_relative_path(pipe, monkeypatch):
    for name in ("x/a.log", "x/y/b.log"):
        pipe.write(name, numbered(10, name))
    append(pipe.logs / "xy/c.log", ["not below x"])
    agent = pipe.agent()
    agent.once()
    monkeypatch.chdir(pipe.logs / "xy")
    resend(agent, "../x/")
    assert_same_lines(pipe.produced(), [*pipe.written * 2, "not below x"])


def test_resend_cuts_where_the_timers_did(pipe):
    agent = started(
        pipe.agent({"flush_after": "300ms", "multiline": {"preset": "indented", "timeout": "50ms"}})
    )
    path = pipe.logs / "a.log"
    for text, end in [("first half", ""), ("second half", "\n"), ("trace", "\n"), ("  late frame", "\n")] * 2:
        pipe.write("a.log", [text], end)
        pipe.wait_produced()
    wait_for_state(agent, path, "up to date")
    agent.stop()
    resend(agent, path)
    assert_each_sent_twice_under_one_id(pipe)


def test_resend_sends_nothing_that_the_agent_skipped_or_has_yet_to_ship(pipe):
    path = pipe.logs / "a.log"
    append(path, numbered(10, "skipped"))
    agent = pipe.agent({"start_at": "end"})
    agent.once()
    pipe.write("a.log", numbered(10))
    agent.once()
    append(path, ["unshipped"])
    resend(agent, path)
    assert_each_sent_twice_under_one_id(pipe)


def test_resend_fails_where_the_bytes_are_gone(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent()
    agent.once()
    os.truncate(path, 0)
    append(path, numbered(200, "other"))
    summary = resend(agent, path, status=1)
    assert (summary["events_shipped"], summary["bytes_no_longer_on_disk"]) == (0, 1300)


def test_resend_of_an_unknown_path_says_so(pipe):
    agent = pipe.agent()
    agent.once()
    assert "has shipped nothing from there" in agent.run("resend", pipe.logs / "a.log", status=1).stderr

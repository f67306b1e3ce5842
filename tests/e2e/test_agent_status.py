"""`logonce-agent status`, and the summary of `--once`."""

import json
import os
import re

import pytest
from harness import numbered
from harness.files import (
    append_bytes,
    behind_proxy,
    file_ids,
    file_status,
    gzip,
    started,
    status,
    suffixed,
    wait_for_state,
)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.db")}


@pytest.mark.parametrize("agent_is", ["running", "stopped"])
def test_status_gives_each_file_its_id_position_and_reason(pipe, agent_is):
    shipped = pipe.write("a.log", numbered(100))
    (pipe.logs / "empty.log").touch()
    (pipe.logs / "packed.zst").write_bytes(b"\x28\xb5\x2f\xfd" + bytes(100))
    os.mkfifo(pipe.logs / "fifo")
    agent = started(pipe.agent())
    wait_for_state(agent, shipped, "up to date")
    if agent_is == "stopped":
        agent.stop()

    report = status(agent)
    assert (report["running"], report["bytes_behind"]) == (agent.running, 0)
    assert report.get("process") == (agent.pid if agent.running else None)
    (file_id,) = file_ids(pipe)
    assert [tuple(file.values()) for file in report["files"]] == [
        (str(shipped), "app", file_id, 1300, 0, "up to date"),
        (f"{pipe.logs}/empty.log", "app", None, None, None, "empty"),
        (f"{pipe.logs}/fifo", None, None, None, None, "passed over: it is not a regular file"),
        (f"{pipe.logs}/packed.zst", "app", None, None, None, "passed over: a zstd archive"),
    ]
    assert re.search(rf"^{shipped} +app +{file_id} +1,?300 .* up to date$", agent.run("status").stdout, re.M)


def test_status_says_that_kafka_is_what_a_file_waits_for(pipe):
    proxy, agent = behind_proxy(pipe)
    proxy.down()
    path = pipe.write("a.log", numbered(100))
    started(agent).wait_for_log(proxy.address)
    wait_for_state(agent, path, "waiting for Kafka")
    report = status(agent)
    assert proxy.address in report["held_by"]
    assert [(file["position"], file["bytes_behind"]) for file in report["files"]] == [(0, 1300)]


def test_status_shows_an_unfinished_line_as_behind(pipe):
    path = pipe.write("a.log", ["whole"])
    append_bytes(path, b"half")
    agent = started(pipe.agent())
    wait_for_state(agent, path, "waiting for the end of an event")
    assert status(agent)["bytes_behind"] == 4


def test_status_of_a_stopped_agent_counts_what_came_since_and_changes_nothing(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent({"paths": [path]})
    assert status(agent)["bytes_behind"] == 1300
    assert not agent.config["state_dir"].exists()
    agent.once()
    state = snapshot(agent.config["state_dir"])
    pipe.write("a.log", numbered(10))
    archive = gzip(path.rename(suffixed(path, ".1")))
    pipe.write("a.log", numbered(20))
    assert {file["path"]: (file["position"], file["bytes_behind"]) for file in status(agent)["files"]} == {
        str(path): (0, 260),
        str(archive): (1300, 130),
    }
    assert snapshot(agent.config["state_dir"]) == state
    assert len(pipe.produced()) == 100


def test_status_works_after_a_kill(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = started(pipe.agent())
    pipe.wait_produced()
    agent.kill()
    assert not status(agent)["running"]
    assert {file_status(agent, path)["id"]} == file_ids(pipe)


def test_odd_file_names_stay_text_in_status(pipe):
    pipe.write('new\nline \033[31m"red" \udcff.log', ["line"])
    agent = pipe.agent()
    agent.once()
    assert status(agent)["files"][0]["path"].endswith('new\nline \033[31m"red" \\xFF.log')
    (row,) = [line for line in agent.run("status").stdout.splitlines() if "up to date" in line]
    assert str(pipe.logs) in row
    assert "\033" not in row


def test_once_sums_up_what_it_did(pipe):
    pipe.write("a.log", numbered(100))
    pipe.write("b.log", numbered(10))
    os.mkfifo(pipe.logs / "fifo")
    agent = pipe.agent()
    summary = json.loads(agent.run("--once", "--json").stdout)
    del summary["took"]
    assert summary == {
        "events_shipped": 110,
        "bytes_shipped": 1430,
        "files": 2,
        "passed_over": 1,
        "unreadable": 0,
        "bytes_lost": 0,
    }
    assert re.search(r"events shipped:? +0$", agent.once().stdout, re.M | re.I)

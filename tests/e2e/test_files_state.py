"""The agent's state: damaged, lost, full, shared, and large."""

import contextlib
import os
import sqlite3
import stat

import pytest
from harness import append, assert_same_lines, numbered, wait_until
from harness.files import (
    QUICK_TIMERS,
    assert_shipped_once,
    distinct,
    forget_state,
    gzip,
    open_paths,
    started,
    status,
    suffixed,
    wait_arrival,
    wait_for_state,
)
from harness.shim import Shim


def flip_a_bit_in_a_row(data):
    place = data.rindex(b"a.log")
    return data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "zero-filled": lambda data: bytes(len(data)),
    "cut-mid-record": lambda data: data[: data.rindex(b"a.log")],
    "bit-flipped": flip_a_bit_in_a_row,
    "header-flipped": lambda data: data[:63] + bytes([data[63] ^ 2]) + data[64:],
}


def database_of(agent):
    return agent.config["state_dir"] / "state.db"


def count_rows(agent):
    with contextlib.closing(sqlite3.connect(f"file:{database_of(agent)}?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM rows").fetchone()[0]


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_state_is_named_and_never_makes_the_agent_jump_to_the_end(pipe, damage):
    agent = pipe.agent({"start_at": "end"})
    agent.once()
    pipe.write("a.log", numbered(100))
    agent.once()
    database = database_of(agent)
    database.write_bytes(DAMAGE[damage](database.read_bytes()))
    pipe.write("a.log", numbered(100, "while stopped"))
    assert "is damaged or missing" in agent.once().stderr
    assert_same_lines(distinct(pipe), pipe.written)
    sent = pipe.produced()
    assert "damaged" not in agent.once().stderr
    assert_same_lines(pipe.produced(), sent)


def test_generations_rotated_while_the_state_was_damaged_are_not_lost(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent({"paths": [path]})
    agent.once()
    database_of(agent).write_bytes(b"garbage" * 1000)
    pipe.write("a.log", numbered(100, "unread"))
    gzip(path.rename(suffixed(path, ".1")))
    agent.once()
    assert set(pipe.produced()) == set(pipe.written)


def test_without_its_state_the_agent_gives_renamed_files_the_same_ids(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent()
    agent.once()
    forget_state(agent)
    pipe.write("a.log", numbered(100, "more"))
    path.rename(suffixed(path, ".1"))
    agent.once()
    assert len(pipe.produced()) == 300
    assert_same_lines(distinct(pipe), pipe.written)


def test_a_full_disk_holds_new_files_back_and_recovery_needs_no_restart(pipe):
    pipe.write("known.log", numbered(10))
    agent = pipe.agent()
    shim = Shim(agent)
    agent.start()
    pipe.wait_produced()
    shim.on("full_disk")
    new = pipe.logs / "new.log"
    held_back = append(new, numbered(10, "new"))
    agent.wait_for_log("cannot save .*state.db: .*(full|space)")
    wait_for_state(agent, new, "waiting for the state to be saved")
    pipe.write("known.log", numbered(10, "more"))
    pipe.wait_produced()
    shim.wait_fired("full_disk")
    shim.off("full_disk")
    agent.wait_for_log("being saved again")
    assert_shipped_once(pipe, agent, pipe.written + held_back)


def test_a_stop_that_cannot_save_fails_and_the_next_start_goes_on_from_the_last_good_state(pipe):
    pipe.write("a.log", numbered(10))
    agent = pipe.agent()
    shim = Shim(agent)
    agent.once()
    started(agent)
    shim.on("full_disk")
    pipe.write("a.log", numbered(10, "unsaved"))
    pipe.wait_produced()
    agent.stop(status=1)
    shim.off("full_disk")
    agent.once()
    assert_same_lines(pipe.produced(), pipe.written + numbered(10, "unsaved"))


def test_state_from_a_later_release_is_refused_and_left_alone(pipe):
    agent = pipe.agent()
    agent.once()
    with contextlib.closing(sqlite3.connect(database_of(agent))) as database:
        database.executescript(f"PRAGMA user_version=2; PRAGMA application_id={0x6C6F0002}")
    before = database_of(agent).read_bytes()
    assert "upgrade the agent" in agent.once(status=1).stderr
    assert database_of(agent).read_bytes() == before


def test_a_second_agent_on_the_same_state_refuses_and_names_the_first(pipe):
    first = started(pipe.agent())
    second = pipe.agent(state_dir=first.config["state_dir"])
    for args in ([], ["--once"]):
        assert f"another agent, process {first.pid}, has it" in second.run(*args, status=1).stderr
    assert status(first)["process"] == first.pid
    first.kill()
    pipe.write("a.log", numbered(10))
    assert_shipped_once(pipe, second)


def test_state_files_are_private(pipe):
    pipe.write("a.log", numbered(10))
    state = started(pipe.agent()).config["state_dir"]
    assert [path for path in [state, *state.iterdir()] if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_state_follows_thousands_of_files_as_they_come_and_go(pipe):
    paths = [pipe.write(f"{number % 30}/file-{number}.log", [f"file {number}"]) for number in range(3000)]
    agent = pipe.agent(**QUICK_TIMERS)
    agent.wrapper = ["prlimit", "--nofile=1024"]
    agent.once()
    full_size = database_of(agent).stat().st_size
    started(agent)
    pipe.write(paths[1234], ["after the restart"])
    pipe.wait_produced()
    agent.stop()
    assert count_rows(agent) >= 3000

    started(agent)
    wait_for_state(agent, pipe.write(paths[7], ["one change"]), "up to date")
    journal = suffixed(database_of(agent), "-wal")
    wait_until(lambda: journal.stat().st_size, "a save")
    assert journal.stat().st_size < full_size / 10, "a small change wrote much of the state"

    for turn in range(3):
        for path in paths:
            path.unlink()
        paths = [pipe.write(f"churn-{turn}-{number}.log", [f"churn {turn} {number}"]) for number in range(20)]
        pipe.wait_produced()
    wait_until(lambda: count_rows(agent) <= 25, lambda: f"the {count_rows(agent)} rows to go")
    assert_shipped_once(pipe, agent)
    assert database_of(agent).stat().st_size < full_size / 10


def test_the_state_of_a_running_agent_shrinks_with_its_journal(pipe):
    paths = [pipe.write(f"file-{number}.log", [f"file {number}"]) for number in range(3000)]
    agent = started(pipe.agent(**QUICK_TIMERS))
    pipe.wait_produced()

    def size():
        return database_of(agent).stat().st_size + suffixed(database_of(agent), "-wal").stat().st_size

    full_size = size()
    for path in paths:
        path.unlink()
    wait_until(lambda: size() < full_size / 10, lambda: f"{size()} of {full_size} bytes to shrink")


def test_thousands_of_files_are_followed_with_256_descriptors(pipe):
    for number in range(20_000):
        pipe.write(f"file-{number}.log", [f"file {number}"])
    agent = pipe.agent(metrics=True)
    agent.wrapper = ["prlimit", "--nofile=256"]
    agent.start()
    for turn in range(3):
        for number in range(5):
            pipe.write(f"file-{number}.log", [f"active {number}, turn {turn}"])
        wait_arrival(pipe, pipe.written)
    assert len(open_paths(agent)) < 200
    pipe.write("file-1500.log", ["woken"])
    os.rename(pipe.write("file-1501.log", ["woken and rotated"]), pipe.logs / "file-1501.log.1")
    pipe.wait_produced()
    assert agent.metric("logonce_agent_files") == 20_000
    assert "open files" not in agent.log
    assert_shipped_once(pipe, agent)

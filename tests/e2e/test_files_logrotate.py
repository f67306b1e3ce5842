"""Real logrotate, with the agent's default settings."""

import os
import shutil
import threading
import time

import pytest
from harness import append, assert_same_lines, compare, numbered, wait_until
from harness.files import (
    EVENTS_ONLY,
    assert_shipped_once,
    behind_proxy,
    configure_logrotate,
    distinct,
    forget_state,
    logrotate,
    make_old,
    sources_of,
    started,
    wait_arrival,
    wait_distinct,
    wait_for_state,
)

DATED = ["dateext", "dateformat -%Y%m%d-%s"]
MODES = {
    "rename": ["create"],
    "copytruncate": ["copytruncate"],
    "compress": ["create", "compress"],
    "delaycompress": ["create", "compress", "delaycompress"],
    "copytruncate-compress": ["copytruncate", "compress"],
    "dateext": ["create", *DATED],
    "dateext-compress": ["create", "compress", *DATED],
    "extension": ["create", "compress", "delaycompress", "extension .log"],
    "olddir": ["create", "olddir old", "createolddir"],
    "olddir-copytruncate-compress": ["copytruncate", "compress", "olddir archive", "createolddir"],
}
every_mode = pytest.mark.parametrize("mode", MODES)
matched_or_not = pytest.mark.parametrize("pattern", ["a.log", "**"], ids=["unmatched", "matched"])


def rotate(pipe, mode):
    logrotate(pipe, pipe.logs / "a.log", *MODES[mode])
    if "dateext" in mode:
        second = int(time.time())
        wait_until(lambda: int(time.time()) > second, "a new name to rotate to")


@every_mode
@matched_or_not
def test_rotation_under_a_running_agent_ships_each_line_once(pipe, mode, pattern):
    pipe.write("a.log", numbered(100, "first"))
    agent = started(pipe.agent({"paths": [pipe.logs / pattern]}))
    for generation in range(2):
        pipe.write("a.log", numbered(100, f"read {generation}"))
        pipe.wait_produced()
        # The first rotation finds lines unread; the second races the agent.
        if generation == 0:
            agent.freeze()
        pipe.write("a.log", numbered(100, f"unread {generation}"))
        rotate(pipe, mode)
        agent.thaw()
    pipe.write("a.log", numbered(100, "last"))
    assert_shipped_once(pipe, agent)


@every_mode
@matched_or_not
def test_rotations_while_the_agent_is_stopped_ship_each_line_once(pipe, mode, pattern):
    pipe.write("a.log", numbered(100, "first"))
    agent = pipe.agent({"paths": [pipe.logs / pattern]})
    agent.once()
    for generation in range(3):
        pipe.write("a.log", numbered(100, f"generation {generation}"))
        rotate(pipe, mode)
    pipe.write("a.log", numbered(100, "last"))
    assert_shipped_once(pipe, agent.start())
    if pattern == "a.log":
        assert {
            event.path for event in pipe.events() if event.text.startswith(("first", "generation 0"))
        } == {str(pipe.logs / "a.log")}


@pytest.mark.parametrize("mode", ["compress", "copytruncate"])
def test_a_directory_that_is_moved_and_rotated_in_while_stopped_ships_each_line_once(pipe, mode):
    pipe.write("before/a.log", numbered(100, "read"))
    agent = pipe.agent()
    agent.once()
    (pipe.logs / "before").rename(pipe.logs / "after")
    logrotate(pipe, pipe.write("after/a.log", numbered(100, "unread")), *MODES[mode])
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("mode", ["rename", "compress", "copytruncate", "copytruncate-compress"])
@pytest.mark.parametrize("olddir", ["attic", "../attic", "{home}/attic/"])
def test_the_olddir_that_logrotates_config_names_is_followed(pipe, mode, olddir):
    directives = [*MODES[mode], f"olddir {olddir.format(home=pipe.home)}", "createolddir"]
    config = configure_logrotate(pipe, pipe.logs / "*.log", *directives)
    agent = pipe.agent({"paths": [pipe.logs / "a.log"]}, logrotate_config=config, **EVENTS_ONLY)

    def write_and_rotate():
        append(pipe.logs / "b.log", ["of no source"])
        pipe.write("a.log", numbered(100, start=len(pipe.written)))
        logrotate(pipe, pipe.logs / "*.log", *directives)

    pipe.write("a.log", numbered(100))
    agent.start()
    pipe.wait_produced()
    agent.freeze()
    write_and_rotate()  # which makes the olddir
    agent.thaw()
    pipe.write("a.log", ["read"])
    pipe.wait_produced()
    agent.stop()
    for _ in range(3):
        write_and_rotate()
    assert_shipped_once(pipe, agent.start())


@pytest.mark.parametrize("olddir", ["{home}/attic", ".."])
def test_a_shared_olddir_gives_each_source_only_its_own_generations(pipe, olddir):
    directives = ["nocreate", "compress", f"olddir {olddir.format(home=pipe.home)}", "createolddir"]
    config = configure_logrotate(pipe, pipe.logs / "*/*.log", *directives)
    sources = [{"name": name, "paths": [pipe.logs / name / "*.log"]} for name in ("web", "pay")]
    agent = pipe.agent(sources=sources, logrotate_config=config)
    for turn in range(3):
        for name in ("web", "pay"):
            pipe.write(f"{name}/{name}.log", [f"{name} {turn}"])
        append(pipe.logs / "other/other.log", ["of no source"])
        if turn == 0:
            agent.once()
        logrotate(pipe, pipe.logs / "*/*.log", *directives)
    assert_shipped_once(pipe, agent)
    assert [text.split()[0] for text in pipe.produced()] == sources_of(pipe)


@pytest.mark.parametrize("mode", ["compress", "copytruncate"])
@pytest.mark.parametrize("new", ["directive", "file"])
def test_an_olddir_that_is_newer_than_the_last_rescan_is_found_at_the_rotation(pipe, mode, new):
    directives = [*MODES[mode], f"olddir {pipe.home}/attic", "createolddir"]
    config = configure_logrotate(pipe, pipe.logs / "*.log", *(directives if new == "file" else []))
    if new == "directive":
        pipe.write("a.log", ["first"])
    agent = started(pipe.agent(logrotate_config=config, **EVENTS_ONLY))
    pipe.write("a.log", numbered(10))
    pipe.wait_produced()
    agent.freeze()
    pipe.write("a.log", numbered(10, "unread"))
    logrotate(pipe, pipe.logs / "*.log", *directives)
    agent.thaw()
    wait_for_state(agent, next((pipe.home / "attic").iterdir()), "up to date")
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("olddir", ["old", "../attic"])
def test_a_copy_in_an_olddir_waits_for_an_original_that_is_still_unread(pipe, olddir):
    path, copy = pipe.logs / "a.log", (pipe.logs / olddir / "a.log.1").resolve()
    path.touch()
    copy.parent.mkdir()
    config = configure_logrotate(pipe, path, *([] if olddir == "old" else [f"olddir {olddir}"]))
    agent = started(pipe.agent({"paths": [path]}, logrotate_config=config))
    agent.freeze()
    shutil.copyfile(pipe.write(path, numbered(10)), copy)
    agent.thaw()
    pipe.wait_produced()
    os.truncate(path, 0)
    assert_shipped_once(pipe, agent)


def test_a_mistyped_logrotate_config_is_refused(pipe):
    said = pipe.agent(logrotate_config=pipe.home / "none").once(status=2).stderr
    assert f"logrotate_config: cannot read {pipe.home}/none: No such file" in said


def test_an_olddir_anywhere_works_once_a_path_covers_it(pipe):
    path = pipe.write("a.log", numbered(100, "first"))
    agent = pipe.agent({"paths": [path, pipe.home / "attic"]})
    for generation in range(4):
        if generation % 2 == 0:
            agent.once()
        pipe.write("a.log", numbered(100, f"generation {generation}"))
        logrotate(pipe, path, *MODES["delaycompress"], f"olddir {pipe.home}/attic", "createolddir")
    assert_shipped_once(pipe, agent)


@matched_or_not
def test_copytruncate_under_a_busy_writer_ships_every_surviving_line_once(pipe, pattern):
    path = pipe.write("a.log", numbered(1, width=63))
    agent = started(pipe.agent({"paths": [pipe.logs / pattern]}))
    done = threading.Event()

    def write():
        while not done.wait(0.001):
            pipe.write("a.log", numbered(8, start=len(pipe.written), width=63))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(8):
            wait_until(lambda: path.stat().st_size > 150_000, "the writer")
            logrotate(pipe, path, "copytruncate")
    finally:
        done.set()
        writer.join()
    surviving = [line for file in pipe.logs.iterdir() for line in file.read_text().splitlines()]
    wait_arrival(pipe, surviving)
    agent.stop()
    agent.once()
    difference = compare(pipe.produced(), pipe.written)
    assert not difference.doubled
    assert not difference.foreign


def test_200000_lines_survive_two_gzip_rotations_while_stopped(pipe):
    lines = numbered(200_000, width=80)
    agent = pipe.agent({"paths": [pipe.logs / "a.log"]})
    pipe.write("a.log", lines[:50_000])
    agent.once()
    for start in (50_000, 100_000):
        pipe.write("a.log", lines[start : start + 50_000])
        rotate(pipe, "compress")
    pipe.write("a.log", lines[150_000:])
    assert_shipped_once(pipe, agent)


def test_200000_lines_are_indexed_once_though_the_state_is_deleted(pipe):
    lines = numbered(200_000)
    agent = pipe.agent()
    pipe.write("a.log", lines[:100_000])
    agent.once()
    forget_state(agent)
    pipe.write("a.log", lines[100_000:])
    agent.once()
    assert len(pipe.produced()) == 300_000
    pipe.sink().once(timeout=360)
    assert_same_lines(pipe.indexed(), lines)


def test_kills_while_archives_are_read_lose_no_generation_and_older_archives_stay_unread(pipe):
    path = pipe.write("a.log", numbered(100, "before the first run"))
    rotate(pipe, "compress")
    make_old(pipe.logs / "a.log.1.gz")
    pipe.written.clear()
    pipe.write("a.log", numbered(100, "first"))
    agent = pipe.agent({"paths": [path]})
    agent.once()
    for generation in range(3):
        pipe.write("a.log", numbered(5000, f"generation {generation}", width=200))
        rotate(pipe, "compress")
    pipe.write("a.log", numbered(100, "last"))

    agent.configure(sources=[{"name": "app", "paths": [path], "rate_limit": "100KiB"}])
    for enough in (300, 800):
        agent.start()
        wait_until(lambda enough=enough: len(distinct(pipe)) > enough, "some of the archives")
        agent.kill()
    assert len(distinct(pipe)) < len(pipe.written), "the kills came too late"
    agent.configure(sources=[{"name": "app", "paths": [path]}]).once()
    assert_same_lines(distinct(pipe), pipe.written)


def test_an_older_archive_is_read_when_a_path_names_it(pipe):
    pipe.write("a.log", numbered(100, "archived"))
    rotate(pipe, "compress")
    make_old(pipe.logs / "a.log.1.gz")
    pipe.write("a.log", numbered(100, "live"))
    assert_shipped_once(pipe, pipe.agent({"paths": [pipe.logs / "a.log*"]}))


@pytest.mark.parametrize("mode", ["compress", "copytruncate-compress"])
def test_a_kill_after_rotations_under_an_outage_loses_nothing(pipe, mode):
    pipe.write("a.log", numbered(100, "first"))
    proxy, agent = behind_proxy(pipe, {"paths": [pipe.logs / "a.log"]})
    agent.start()
    pipe.wait_produced()
    proxy.freeze()
    for generation in range(3):
        pipe.write("a.log", numbered(100, f"generation {generation}"))
        wait_until(lambda: proxy.held, "a block to be held")
        rotate(pipe, mode)
    agent.kill()
    proxy.reset()
    proxy.up()
    agent.start()
    wait_distinct(pipe)

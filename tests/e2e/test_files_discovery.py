"""Which files are found, and which are passed over."""

import os
import shutil
import sqlite3
import struct
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import append, numbered
from harness.files import (
    EVENTS_ONLY,
    QUICK_TIMERS,
    append_bytes,
    assert_shipped_once,
    copy_and_truncate,
    gzip,
    make_old,
    started,
    suffixed,
    wait_for_state,
    wait_rescans,
    without_root_powers,
)
from harness.shim import Shim

TREE = [
    "a.log",
    "b.txt",
    ".hidden.log",
    "x/c.log",
    "x/debug/d.log",
    "x/y/z/e.log",
    "x/y/f.txt",
    "é ü/日志.log",
]


@pytest.mark.parametrize(
    ("paths", "exclude", "expected"),
    [
        (["."], [], TREE),
        (["*.log"], [], ["a.log", ".hidden.log"]),
        (["*/?.log", "b.txt"], [], ["x/c.log", "b.txt"]),
        (["x/**/[c-e].log"], [], ["x/c.log", "x/debug/d.log", "x/y/z/e.log"]),
        (["x", "**/e.log", "x/y/"], ["*.txt", "debug"], ["x/c.log", "x/y/z/e.log"]),
        (["x"], ["y/z", "{logs}/*/c.log"], ["x/debug/d.log", "x/y/f.txt"]),
    ],
    ids=["directory", "star", "several", "double-star", "excluded-names", "excluded-paths"],
)
def test_patterns_choose_the_same_files_at_the_start_and_later(pipe, paths, exclude, expected):
    roots = [pipe.logs / "before", pipe.logs / "after"]
    source = {
        "paths": [f"{root}/{path}" for root in roots for path in paths],
        "exclude": [pattern.format(logs=root) for root in roots for pattern in exclude],
    }
    agent = pipe.agent(source, **EVENTS_ONLY)
    for root in roots:
        for name in TREE:
            append(root / name, [str(root / name)])
        if not agent.running:
            started(agent)
    assert_shipped_once(pipe, agent, [str(root / name) for root in roots for name in expected])
    assert all(event.path == event.text for event in pipe.events())


def test_a_tree_that_is_removed_and_made_again_is_followed_again(pipe):
    agent = started(pipe.agent({"paths": [pipe.logs / "app/**/*.log"]}, **EVENTS_ONLY))
    for turn in range(3):
        pipe.write("app/x/y/a.log", numbered(5, f"turn {turn}"))
        pipe.wait_produced()
        shutil.rmtree(pipe.logs / "app")
    assert_shipped_once(pipe, agent)


def test_a_tree_that_is_moved_in_is_walked(pipe):
    agent = started(pipe.agent(**EVENTS_ONLY))
    pipe.written += append(pipe.home / "outside/x/y/a.log", numbered(5))
    (pipe.home / "outside").rename(pipe.logs / "inside")
    pipe.wait_produced()
    pipe.write("inside/x/y/b.log", numbered(5, "more"))
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("agent_is", ["running", "stopped"])
def test_files_in_a_moved_directory_keep_their_place(pipe, agent_is):
    pipe.write("old/x/a.log", numbered(100))
    agent = pipe.agent(**EVENTS_ONLY).start()
    pipe.wait_produced()
    if agent_is == "stopped":
        agent.stop()
    (pipe.logs / "old").rename(pipe.logs / "new")
    pipe.write("old/x/a.log", numbered(10, "another file"))
    moved = pipe.logs / "new/x/a.log"
    if agent.running:
        wait_for_state(agent, moved, "up to date")
    pipe.write(moved, ["moved"])
    assert_shipped_once(pipe, agent)
    assert [event.path for event in pipe.events() if event.text == "moved"] == [str(moved)]


def test_excluding_archives_does_not_lose_the_lines_rotated_into_them(pipe):
    path = pipe.write("a.log", numbered(10))
    append(pipe.logs / "secret.log.1", ["excluded"])
    agent = pipe.agent({"exclude": ["*.gz", "secret.*"]})
    agent.once()
    pipe.write("a.log", numbered(10, "more"))
    gzip(path.rename(suffixed(path, ".1")))
    assert_shipped_once(pipe, agent)


def test_the_state_directory_is_not_shipped(pipe):
    pipe.write("a.log", numbered(10))
    agent = pipe.agent(state_dir=pipe.logs / "state")
    assert_shipped_once(pipe, agent.start())


def test_odd_entries_get_one_notice_each(pipe):
    os.mkfifo(pipe.logs / "fifo.log")
    (pipe.logs / "directory.log").mkdir()
    (pipe.logs / "dangling.log").symlink_to("nothing")
    (pipe.logs / "loop.log").symlink_to("loop.log")
    (pipe.logs / "device.log").symlink_to("/dev/zero")
    odd = list(pipe.logs.iterdir())
    agent = started(pipe.agent({"paths": [pipe.logs / "*.log"]}, rescan_interval="20ms"))
    pipe.write("a.log", numbered(10))
    wait_rescans(pipe, agent, 5)
    assert {path.name: agent.log.count(f"{path}:") for path in odd} == {path.name: 1 for path in odd}
    assert_shipped_once(pipe, agent)


def make_what_else_lies_in_var_log(folder):
    login = struct.pack("<hxxi32s4s32s256s12xi40x", 7, 4321, b"pts/0", b"ts/0", b"root", b"::1", 1798902000)
    (folder / "wtmp").write_bytes(login * 40)
    with (folder / "lastlog").open("wb") as lastlog:
        for user in (0, 1000, 4_000_000):
            lastlog.seek(user * 292)
            lastlog.write(struct.pack("<i32s256s", 1798902000, b"pts/0", b"::1"))
    (folder / "system.journal").write_bytes(b"LPKSHHRH" + bytes(500) + b"MESSAGE=text\n" * 500)
    (folder / "noise.bin").write_bytes(os.urandom(100_000))
    shutil.copy("/bin/true", folder / "core")
    with sqlite3.connect(folder / "history.sqlite") as database:
        database.execute("CREATE TABLE history (line)")
    for number, program in enumerate([["xz"], ["bzip2"], ["zstd", "-q", "--rm"]], 2):
        append(folder / f"syslog.{number}", numbered(1000, "packed"))
        subprocess.run([*program, folder / f"syslog.{number}"], check=True)
    with tarfile.open(folder / "backup.tar.gz", "w:gz") as backup:
        backup.add(__file__)
    return list(folder.iterdir())


def test_binary_files_and_foreign_archives_get_one_notice_each(pipe):
    others = make_what_else_lies_in_var_log(pipe.logs)
    pipe.write("syslog", numbered(100))
    pipe.write("apt/term.log", ["\033[1mbold\033[0m", "50%\r100%\b\a done"])
    pipe.write("latin1.log", ["caf\udce9"] * 2)
    gzip(pipe.write("dpkg.log.2", numbered(100, "packed by gzip")))
    agent = started(pipe.agent(rescan_interval="20ms"))
    append_bytes(pipe.logs / "wtmp", (pipe.logs / "wtmp").read_bytes())
    wait_rescans(pipe, agent, 5)
    notices = {path.name: agent.log.count(f"passing over {path}:") for path in others}
    assert notices == {path.name: 1 for path in others}
    assert_shipped_once(pipe, agent)


def test_an_unreadable_directory_is_named_once_and_read_when_it_opens(pipe):
    closed = pipe.write("closed/a.log", numbered(10)).parent
    closed.chmod(0)
    agent = pipe.agent(**QUICK_TIMERS)
    agent.wrapper = without_root_powers()
    agent.once(status=1)
    wait_rescans(pipe, started(agent))
    closed.chmod(0o755)
    assert agent.log.count(f"cannot read {closed}: Permission denied") == 1
    assert_shipped_once(pipe, agent)


def test_an_overflow_of_the_event_queue_loses_nothing(pipe):
    for name in ("a.log", "b.log", "c.log"):
        pipe.write(name, [f"first of {name}"])
    agent = started(pipe.agent(metrics=True, **EVENTS_ONLY))
    pipe.wait_produced()
    agent.freeze()
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 100):
        pipe.write("ab"[number % 2] + ".log", [f"line {number}"])
    rotated = pipe.write("c.log", ["before the rotation"])
    rotated.rename(suffixed(rotated, ".1"))
    pipe.write("c.log", ["after the rotation"])
    pipe.write("new/d.log", ["in a new directory"])
    agent.thaw()
    pipe.wait_produced()
    assert agent.metric("logonce_agent_inotify_overflows_total") >= 1
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize(
    ("fault", "timers", "message"),
    [
        ("no_watches", EVENTS_ONLY, "fs.inotify.max_user_watches"),
        ("no_instances", EVENTS_ONLY, "fs.inotify.max_user_instances"),
        ("nfs", EVENTS_ONLY, None),
        ("no_events", QUICK_TIMERS, None),
    ],
    ids=["watch-limit", "instance-limit", "nfs", "silent-file-system"],
)
def test_polling_takes_over_where_inotify_cannot_serve(pipe, fault, timers, message):
    path = pipe.write("a.log", numbered(10))
    agent = pipe.agent(**timers)
    shim = Shim(agent, fault)
    started(agent)
    shim.wait_fired(fault)
    pipe.write("a.log", numbered(10, "before the rename"))
    path.rename(suffixed(path, ".2"))
    pipe.write("a.log", numbered(10, "after the rename"))
    pipe.write("new/b.log", numbered(10, "in a new directory"))
    pipe.wait_produced()
    pipe.write("a.log", numbered(10, "before the copy"))
    copy_and_truncate(path)
    pipe.write("a.log", numbered(10, "after the copy"))
    pipe.wait_produced()
    if message:
        assert agent.log.count(message) == 1
    assert_shipped_once(pipe, agent)


def test_a_read_error_is_named_and_the_read_retried(pipe):
    path = pipe.write("a.log", numbered(10))
    agent = pipe.agent()
    shim = Shim(agent)
    agent.start()
    pipe.wait_produced()
    shim.on("read_error")
    pipe.write("a.log", numbered(10, "more"))
    agent.wait_for_log(f"cannot read {path}: Input/output error")
    shim.off("read_error")
    assert_shipped_once(pipe, agent)


def test_start_at_end_skips_only_what_is_there_at_the_very_first_start(pipe):
    for name in ("a.log", "idle.log", "rotated.log", "a.log.1"):
        append(pipe.logs / name, numbered(10, f"skipped in {name}"))
    gzip(make_old(pipe.logs / "a.log.1"))
    agent = started(pipe.agent({"start_at": "end"}))
    pipe.write("a.log", numbered(10, "appended"))
    pipe.write("b.log", numbered(10, "made while running"))
    pipe.wait_produced()
    agent.stop()
    pipe.write("idle.log", numbered(10, "appended while stopped"))
    pipe.write("c.log", numbered(10, "made while stopped"))
    gzip(pipe.write("rotated.log", numbered(10, "rotated while stopped")).rename(pipe.logs / "rotated.log.1"))
    assert_shipped_once(pipe, agent)


def test_start_at_end_keeps_a_half_written_line_whole(pipe):
    path = pipe.logs / "a.log"
    path.write_bytes(b"skipped\nfirst half, ")
    agent = started(pipe.agent({"start_at": "end"}))
    append_bytes(path, b"second half\n")
    assert_shipped_once(pipe, agent, ["first half, second half"])


def test_start_at_end_skips_nothing_of_a_file_that_is_refilled(pipe):
    append(pipe.logs / "a.log", numbered(10, "skipped"))
    agent = pipe.agent({"start_at": "end"})
    agent.once()
    os.truncate(pipe.logs / "a.log", 0)
    pipe.write("a.log", numbered(100))
    assert_shipped_once(pipe, agent)


def test_ignore_older_skips_old_content_and_no_later_line(pipe):
    for name in ("wakes.log", "wakes-while-stopped.log", "sleeps.log"):
        append(pipe.logs / name, numbered(10, f"skipped in {name}"))
        make_old(pipe.logs / name)
    make_old(pipe.write("recent.log", numbered(10, "recent")), 60)
    agent = started(pipe.agent({"ignore_older": "1h"}))
    pipe.write("wakes.log", numbered(10, "later"))
    pipe.wait_produced()
    agent.stop()
    pipe.write("wakes-while-stopped.log", numbered(10, "while stopped"))
    assert_shipped_once(pipe, agent)


def test_ignore_older_skips_nothing_that_aged_while_the_agent_was_down(pipe):
    agent = pipe.agent({"ignore_older": "1ms"})
    agent.once()
    pipe.write("a.log", numbered(10))
    assert_shipped_once(pipe, agent)

"""Holes, unfinished lines and huge lines."""

import mmap
import os

import pytest
from harness import assert_same_lines, numbered, wait_until
from harness.files import (
    QUICK_TIMERS,
    append_bytes,
    assert_shipped_once,
    behind_proxy,
    copy_and_truncate,
    distinct,
    file_ids,
    file_status,
    gzip,
    reading,
    started,
    suffixed,
    wait_distinct,
    wait_for_state,
    wait_rescans,
    write_through,
)

MIB = 1 << 20
WAITING = "waiting for the end of an event"


def test_holes_left_by_truncation_under_a_writer_are_skipped_unread(pipe):
    agent = started(pipe.agent())
    with (pipe.logs / "a.log").open("wb") as writer:
        writer.seek(1 << 30)
        for generation in range(3):
            os.truncate(writer.name, 0)
            write_through(pipe, writer, numbered(100, f"generation {generation}"))
            pipe.wait_produced()
        assert reading(agent)["bytes"] < 100 * MIB
        agent.stop()
        write_through(pipe, writer, numbered(100, "after the restart"))
    assert_shipped_once(pipe, agent.start())
    assert len(file_ids(pipe)) == 3


def test_copytruncate_under_a_writer_without_append_mode_ships_each_line_once(pipe):
    path = pipe.logs / "a.log"
    agent = started(pipe.agent({"paths": [path]}))
    with path.open("wb") as writer:
        for generation in range(3):
            write_through(pipe, writer, numbered(100, f"read {generation}"))
            pipe.wait_produced()
            agent.freeze()
            write_through(pipe, writer, numbered(100, f"unread {generation}"))
            copy_and_truncate(path, f".{3 - generation}")
            agent.thaw()
    assert_shipped_once(pipe, agent)


def test_lines_on_both_sides_of_a_hole_arrive(pipe):
    with (pipe.logs / "a.log").open("wb") as writer:
        for gap in (0, 100, 4096, 10 * MIB):
            writer.write(bytes(min(gap, 4096)))
            writer.seek(max(gap - 4096, 0), os.SEEK_CUR)
            write_through(pipe, writer, numbered(10, f"after {gap}"))
    assert_shipped_once(pipe, pipe.agent())


@pytest.mark.parametrize("lines_before", [0, 10])
@pytest.mark.parametrize("filled_by", ["write", "mmap", "write while stopped"])
def test_zeros_at_the_end_are_read_again_once_filled(pipe, filled_by, lines_before):
    path = pipe.write("a.log", numbered(lines_before))
    end = path.stat().st_size
    append_bytes(path, bytes(4096))
    agent = started(pipe.agent())
    pipe.wait_produced()
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        writer = mapping if filled_by == "mmap" else file
        writer.seek(end)
        for turn in range(2):
            if "stopped" in filled_by:
                agent.stop()
            write_through(pipe, writer, numbered(10, f"filled {turn}"))
            if not agent.running:
                agent.start()
            pipe.wait_produced()
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 1


def test_half_a_line_waits_for_the_rest_through_rescans_and_restarts(pipe):
    path = pipe.write("a.log", ['{"whole": 1}'])
    append_bytes(path, b'{"half": ')
    agent = pipe.agent(rotate_wait="10ms", rescan_interval="100ms")
    for end in (agent.stop, agent.kill):
        started(agent)
        wait_for_state(agent, path, WAITING)
        wait_rescans(pipe, agent, 5)
        end()
    agent.start()
    append_bytes(path, b"2}\n")
    assert_shipped_once(pipe, agent, ['{"whole": 1}', '{"half": 2}'])


@pytest.mark.parametrize(
    "finish",
    [
        lambda path: path.rename(suffixed(path, ".1")),
        lambda path: path.rename(path.parent.parent / "elsewhere"),
        lambda path: path.unlink(),
        lambda path: os.truncate(path, 0),
        copy_and_truncate,
        gzip,
    ],
    ids=["renamed", "moved-away", "deleted", "truncated", "copied-and-truncated", "gzipped"],
)
def test_an_unterminated_last_line_is_sent_once_its_file_is_finished(pipe, finish):
    path = pipe.write("a.log", ["whole"])
    pipe.write("a.log", ["unterminated"], end="")
    agent = started(pipe.agent(**QUICK_TIMERS))
    wait_for_state(agent, path, WAITING)
    finish(path)
    assert_shipped_once(pipe, agent)


def test_the_rest_of_a_line_flushed_by_the_timer_is_indexed_too(pipe):
    pipe.write("a.log", ["same text"], end="")
    agent = pipe.agent({"flush_after": "100ms"}).start()
    pipe.wait_produced()
    pipe.write("a.log", ["same text", "next line"])
    assert_shipped_once(pipe, agent)
    pipe.sink().once()
    assert_same_lines(pipe.indexed(), pipe.written)


def test_a_cut_made_by_the_timer_is_made_again_after_a_kill(pipe):
    path = pipe.write("a.log", ["whole"])
    proxy, agent = behind_proxy(pipe, {"flush_after": "100ms"})
    agent.start()
    wait_for_state(agent, path, "up to date")
    proxy.freeze(replies_only=True)
    pipe.write("a.log", ["first half"], end="")
    pipe.wait_produced()
    agent.kill()
    proxy.up()
    pipe.write("a.log", ["second half"])
    agent.start()
    wait_distinct(pipe)
    assert pipe.produced().count("first half") == 2


def test_once_takes_a_last_line_without_its_end(pipe):
    pipe.write("a.log", numbered(3), end="\r\n")
    pipe.write("a.log", ["unterminated"], end="")
    assert_shipped_once(pipe, pipe.agent())


def test_a_huge_line_arrives_in_marked_pieces_in_bounded_memory_across_a_kill(pipe):
    half = "".join(f"{number:07d}é日😀" for number in range(1 << 16)) * 100
    path = pipe.write("a.log", ["before"])
    agent = pipe.agent()
    agent.env["ASAN_OPTIONS"] = "quarantine_size_mb=1"
    agent.start()
    pipe.wait_produced()
    resident_before = agent.resident_kib()
    append_bytes(path, half.encode())
    wait_until(lambda: file_status(agent, path)["position"] > 99 * MIB, "most of the line")
    assert agent.resident_kib() - resident_before < 25 * 1024
    agent.kill()
    append_bytes(path, f"{half}\nafter\n".encode())
    agent.once()

    events = sorted({event.offset: event for event in pipe.events()}.items())
    first, *pieces, last = [event for _, event in events]
    assert (first.text, first.flags, last.text, last.flags) == ("before", set(), "after", set())
    assert len(distinct(pipe)) == len(events)
    assert all("split" in piece.flags for piece in pieces)
    # A piece that ended inside a character would have surrogates, which cannot be encoded.
    assert max(len(piece.text.encode()) for piece in pieces) <= 512 * 1024
    is_intact = "".join(piece.text for piece in pieces) == half * 2
    assert is_intact

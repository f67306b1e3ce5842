"""Files under a slow or absent broker, and under a rate limit."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import append, compare, numbered, wait_until
from harness.files import (
    assert_shipped_once,
    behind_proxy,
    started,
    status,
    suffixed,
    wait_arrival,
    wait_deleted_closed,
    wait_for_state,
    wait_open,
    wait_rescans,
)

HELD = "logonce_agent_held_bytes"


def megabytes(count, label):
    return numbered(count * 1024, label, width=1023)


def write_and_delete(pipe, agent, lines):
    path = pipe.write("a.log", lines)
    wait_open(agent, path)
    path.rename(suffixed(path, ".1")).unlink()


def wakeups(agent):
    text = Path(f"/proc/{agent.pid}/status").read_text()
    return sum(int(count) for count in re.findall(r"ctxt_switches:\s*(\d+)", text))


def test_drained_files_are_closed_as_soon_as_they_are_deleted(pipe):
    agent = started(pipe.agent(rotate_wait="1h"))
    for turn in range(3):
        write_and_delete(pipe, agent, numbered(100, f"turn {turn}"))
    wait_deleted_closed(agent)
    assert_shipped_once(pipe, agent)


def test_deleted_files_are_held_visibly_through_an_outage(pipe):
    proxy, agent = behind_proxy(pipe, rotate_wait="10ms", metrics=True)
    proxy.down()
    started(agent)
    for turn in range(3):
        write_and_delete(pipe, agent, megabytes(5, f"turn {turn}"))
    wait_until(lambda: agent.metric(HELD) == 15 << 20, lambda: f"{agent.metric(HELD)} held bytes")
    assert status(agent)["bytes_held_in_deleted_files"] == 15 << 20
    proxy.up()
    wait_until(lambda: agent.metric(HELD) == 0, "the files to be let go")
    assert_shipped_once(pipe, agent)


def test_what_a_cap_on_held_bytes_gives_up_is_logged_and_counted(pipe):
    proxy, agent = behind_proxy(pipe, max_held_bytes="6MiB", metrics=True)
    proxy.freeze()
    started(agent)
    for turn in range(3):
        write_and_delete(pipe, agent, megabytes(5, f"turn {turn}"))
    wait_until(lambda: agent.log.count("lost up to") == 2, "two files to be given up")
    assert agent.log.count("max_held_bytes is exceeded") == 2
    assert status(agent)["bytes_held_in_deleted_files"] == 5 << 20
    proxy.up()
    wait_until(lambda: status(agent)["bytes_behind"] == 0, "the rest to be delivered")
    difference = compare(pipe.produced(), pipe.written)
    assert not difference.doubled
    assert not any(line.startswith("turn 2") for line in difference.lost)
    assert agent.metric("logonce_agent_lost_bytes_total") == difference.lost.total() * 1024


def test_a_stop_delivers_deleted_files_first(pipe):
    agent = started(pipe.agent({"rate_limit": "10KiB"}, shutdown_timeout="1m"))
    write_and_delete(pipe, agent, megabytes(1, "line"))
    wait_until(lambda: status(agent)["bytes_held_in_deleted_files"], "the file to be held")
    agent.stop()
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("size", [1, 5], ids=["in-memory", "held-open"])
def test_a_stop_that_must_abandon_a_deleted_file_leads_to_a_report(pipe, size):
    proxy, agent = behind_proxy(pipe, shutdown_timeout="100ms", rescan_interval="500ms")
    proxy.down()
    started(agent)
    write_and_delete(pipe, agent, megabytes(size, "line"))
    wait_rescans(pipe, agent, 5)  # past the wait for a copy
    agent.stop()
    proxy.up()
    assert f"lost up to {size << 20} bytes of {pipe.logs}/a.log" in agent.once(status=None).stderr


def test_a_hot_file_starves_no_other(pipe):
    proxy, agent = behind_proxy(pipe)
    proxy.bytes_per_second = 600_000
    hot = pipe.logs / "hot.log"
    append(hot, [os.urandom(2000).hex() for _ in range(15_000)])
    started(agent)
    wait_for_state(agent, hot, "waiting for Kafka")
    pipe.write("small.log", numbered(10, "small"))
    write_and_delete(pipe, agent, numbered(10, "short-lived"))
    wait_arrival(pipe, pipe.written)
    arrived = sorted(pipe.kafka.records(pipe.topic), key=lambda record: record.timestamp)
    last_small = max(place for place, record in enumerate(arrived) if record.headers["path"] != bytes(hot))
    assert sum(len(record.value) for record in arrived[:last_small]) < hot.stat().st_size * 0.9


def test_a_rate_limit_delays_its_own_source_and_drops_nothing(pipe):
    sources = [
        {"name": "slow", "paths": [pipe.logs / "slow"], "rate_limit": "100KiB"},
        {"name": "free", "paths": [pipe.logs / "free"]},
    ]
    for name in ("slow/a.log", "slow/b.log", "free/a.log"):
        pipe.write(name, numbered(1500, name, width=99))
    assert_shipped_once(pipe, pipe.agent(sources=sources))
    records = pipe.kafka.records(pipe.topic)
    slow, free = (
        [int(record.headers["time"]) for record in records if record.headers["source"] == name]
        for name in (b"slow", b"free")
    )
    assert max(slow) - min(slow) > 2000
    assert max(free) < max(slow)


def test_a_rate_limit_passes_a_line_longer_than_a_seconds_worth(pipe):
    pipe.write("a.log", ["x" * 3000, "next"])
    assert_shipped_once(pipe, pipe.agent({"rate_limit": "2KiB"}))


def test_an_agent_with_nothing_it_can_do_sleeps(pipe):
    proxy, agent = behind_proxy(pipe)
    proxy.freeze()
    pipe.write("unfinished.log", ["half a line"], end="")
    (pipe.logs / "zeros.log").write_bytes(b"line\n" + bytes(8192))
    (pipe.logs / "half.log.1.gz").write_bytes(b"\x1f\x8b\x08\x00")
    started(agent)
    write_and_delete(pipe, agent, megabytes(5, "line"))
    wait_until(lambda: status(agent)["bytes_held_in_deleted_files"], "the file to be held")

    def is_asleep():
        schedstat = Path(f"/proc/{agent.pid}/schedstat")
        before = wakeups(agent), int(schedstat.read_text().split()[0])
        time.sleep(1)  # the span measured
        return wakeups(agent) - before[0] < 50 and int(schedstat.read_text().split()[0]) - before[1] < 5e7

    wait_until(is_asleep, "a second with few wake-ups and little work", timeout=30)

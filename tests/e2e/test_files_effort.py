"""The agent's work stays in proportion, counted in reads."""

import gzip
import itertools
import os
import time

from harness import numbered
from harness.files import append_bytes, assert_shipped_once, reading, started, wait_for_state, wait_rescans

MIB = 1 << 20


def test_an_archive_is_not_unpacked_over_and_over_while_it_is_written(pipe):
    agent = started(pipe.agent({"exclude_lines": ["^bulk"]}))
    packed = gzip.compress(b"".join(b"bulk %s\n" % os.urandom(500).hex().encode() for _ in range(20_000)), 1)
    archive = pipe.logs / "a.log.1.gz"
    archive.write_bytes(packed[: -150 * 1024])
    wait_for_state(agent, archive, "unfinished archive")
    before = reading(agent)["bytes"]
    times = [time.monotonic()]
    for left in range(150, 1, -1):
        append_bytes(archive, packed[-left * 1024 :][:1024])
        time.sleep(0.02)  # the compressor's pace
        times.append(time.monotonic())
    # On a loaded machine the writer stalls, and each stall rightly earns a look.
    stalls = sum(later - earlier > 0.1 for earlier, later in itertools.pairwise(times))
    assert reading(agent)["bytes"] - before < (3 + stalls) * len(packed)
    append_bytes(archive, packed[-1024:] + gzip.compress(b"last\n"))
    assert_shipped_once(pipe, agent, ["last"])


def test_archives_with_one_header_are_not_compared_pair_by_pair(pipe):
    for number in range(500):
        lines = ["#Fields: time status", f"request {number:03d}"]
        (pipe.logs / f"access.log.{number}.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
        pipe.written += lines
    agent = started(pipe.agent())
    pipe.wait_produced()
    assert reading(agent)["calls"] < 500 * 50
    assert_shipped_once(pipe, agent)


def test_a_file_of_zeros_is_not_searched_again_until_it_changes(pipe):
    path = pipe.logs / "a.log"
    path.write_bytes(bytes(20 * MIB))
    agent = started(pipe.agent(rescan_interval="1s"))
    before = reading(agent)["bytes"]
    wait_rescans(pipe, agent)
    assert reading(agent)["bytes"] - before < MIB
    pipe.write(path, numbered(10))
    assert_shipped_once(pipe, agent)

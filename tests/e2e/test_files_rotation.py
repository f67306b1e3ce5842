"""Rotation by rename, copy and gzip, at its awkward moments."""

import gzip as gzip_module
import os
import shutil

import pytest
from harness import numbered, wait_until
from harness.files import (
    QUICK_TIMERS,
    append_bytes,
    assert_shipped_once,
    behind_proxy,
    copy_and_truncate,
    file_ids,
    gzip,
    open_paths,
    started,
    suffixed,
    wait_for_state,
    wait_open,
    wait_rescans,
    without_root_powers,
    write_through,
)

POD = "pods/shop_web-0_0f6e3c1a-7b52-4d0e-9a41-5c2d8e7f1b90/nginx"


@pytest.mark.parametrize("new_name", ["a.log.1", "unrelated", "../elsewhere"])
def test_a_file_renamed_out_of_the_glob_is_read_to_its_end_however_long_that_takes(pipe, new_name):
    proxy, agent = behind_proxy(pipe, {"paths": [pipe.logs / "*.log"]}, rotate_wait="20ms")
    proxy.bytes_per_second = 2_000_000
    started(agent)
    # Random, so that it stays large: draining takes several times the agent's longest wait.
    path = pipe.write("a.log", [os.urandom(500).hex() for _ in range(10_000)])
    wait_open(agent, path)
    path.rename(pipe.logs / new_name)
    pipe.write("a.log", numbered(10, "new"))
    assert_shipped_once(pipe, agent)


class Kubelet:
    """Renames 0.log to a dated name, and compresses the one before by way of a temporary file."""

    def __init__(self, pipe):
        self.pipe = pipe
        self.live = pipe.logs / POD / "0.log"
        self.rotated = None
        self.rotations = 0
        self.write()
        self.link = pipe.logs / "containers" / f"web-0_shop_nginx-{'ab' * 32}.log"
        self.link.parent.mkdir()
        self.link.symlink_to(self.live)

    def write(self, count=100):
        self.pipe.write(self.live, numbered(count, start=len(self.pipe.written), width=200))

    def rotate(self):
        if self.rotated:
            temporary = suffixed(self.rotated, ".tmp")
            temporary.write_bytes(gzip_module.compress(self.rotated.read_bytes()))
            temporary.rename(suffixed(self.rotated, ".gz"))
            self.rotated.unlink()
        self.rotations += 1
        self.rotated = self.live.rename(suffixed(self.live, f".20270102-15040{self.rotations}"))
        self.write()


@pytest.mark.parametrize("pattern", ["pods/*/*/*.log", "pods", "containers/*.log"])
@pytest.mark.parametrize("agent_is", ["running", "stalled", "stopped"])
def test_every_generation_of_a_kubelet_log_arrives_once(pipe, pattern, agent_is):
    kubelet = Kubelet(pipe)
    proxy, agent = behind_proxy(pipe, {"paths": [pipe.logs / pattern]})
    agent.start()
    pipe.wait_produced()
    if agent_is == "stopped":
        agent.stop()
    elif agent_is == "stalled":
        proxy.freeze()
        kubelet.write(20_000)  # more than the agent keeps in memory
        wait_until(lambda: proxy.held, "a block to be held")
    for _ in range(3):
        kubelet.write()
        kubelet.rotate()
    proxy.up()
    if not agent.running:
        agent.start()
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 4
    if pattern.startswith("containers"):
        assert {event.path for event in pipe.events()} == {str(kubelet.link)}


def test_a_generation_that_cannot_be_recovered_is_reported(pipe):
    path = pipe.write("a.log", numbered(100))
    proxy, agent = behind_proxy(pipe, shutdown_timeout="100ms")
    agent.start()
    pipe.wait_produced()
    wait_for_state(agent, path, "up to date")
    proxy.freeze()
    shipped = path.stat().st_size
    append_bytes(path, b"never delivered\n")
    wait_for_state(agent, path, "waiting for Kafka")
    agent.stop()
    path.unlink()
    proxy.reset()
    proxy.up()
    assert f"lost up to 16 bytes of {path}, from offset {shipped}" in agent.once(status=None).stderr


@pytest.mark.parametrize("pattern", ["a.log*", "a.log"])
def test_late_lines_through_the_old_descriptor_arrive_once(pipe, pattern):
    path = pipe.write("a.log", numbered(10, "old"))
    agent = started(pipe.agent({"paths": [pipe.logs / pattern]}, rotate_wait="10ms", rescan_interval="50ms"))
    with path.open("ab") as old:
        rotated = path.rename(suffixed(path, ".1"))
        for turn in range(3):
            write_through(pipe, old, numbered(10, f"old {turn}"))
            pipe.write("a.log", numbered(10, f"new {turn}"))
            pipe.wait_produced()
            assert open_paths(agent).count(str(rotated)) <= 1
            wait_until(lambda: str(rotated) not in open_paths(agent), "the idle file to be let go")
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe, "old")) == 1


def test_late_lines_into_a_deleted_file_arrive_while_its_writer_has_it(pipe):
    path = pipe.write("a.log", numbered(10))
    agent = started(pipe.agent(rotate_wait="20ms", rescan_interval="100ms"))
    with path.open("ab") as writer:
        pipe.wait_produced()
        path.unlink()
        wait_rescans(pipe, agent, 4)
        write_through(pipe, writer, numbered(10, "late"))
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("descriptors", [1024, 100])
def test_shifting_200_generations_during_fast_rescans_resends_nothing(pipe, descriptors):
    for number in range(1, 201):
        pipe.write(f"a.log.{number}", numbered(3, f"generation {number}"))
    agent = pipe.agent(rescan_interval="10ms", rotate_wait="1s")
    agent.wrapper = ["prlimit", f"--nofile={descriptors}"]
    agent.start()
    pipe.wait_produced()
    for shift in range(30):
        for number in range(200 + shift, shift, -1):
            (pipe.logs / f"a.log.{number}").rename(pipe.logs / f"a.log.{number + 1}")
        wait_rescans(pipe, agent, 0)
    pipe.write("a.log", numbered(3, "live"))
    assert_shipped_once(pipe, agent)


def test_a_file_that_is_away_for_a_few_scans_keeps_its_place(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent(rescan_interval="20ms")
    agent.once()
    away = path.rename(pipe.home / "away")
    wait_rescans(pipe, started(agent), 5)
    away.rename(path)
    pipe.write("a.log", numbered(10, "more"))
    assert_shipped_once(pipe, agent)


def test_a_new_file_that_is_unreadable_at_first_is_read_from_its_start(pipe):
    path = pipe.write("a.log", numbered(10, "old"))
    agent = pipe.agent()
    agent.wrapper = without_root_powers()
    agent.start()
    pipe.wait_produced()
    path.rename(suffixed(path, ".1"))
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0), "wb") as writer:
        write_through(pipe, writer, numbered(10, "new"))
    agent.wait_for_log(f"cannot read {path}: Permission denied")
    path.chmod(0o644)
    assert_shipped_once(pipe, agent)
    assert agent.log.count("Permission denied") == 1


@pytest.mark.parametrize("pattern", ["a.log", "*"])
@pytest.mark.parametrize("agent_is", ["running", "stopped"])
def test_only_the_new_lines_of_a_file_gzipped_at_once_arrive(pipe, pattern, agent_is):
    path = pipe.write("a.log", ["one", "two"])
    agent = pipe.agent({"paths": [pipe.logs / pattern]}).start()
    pipe.wait_produced()
    if agent_is == "stopped":
        agent.stop()
    pipe.write("a.log", ["three", "four"])
    gzip(path)
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 1


@pytest.mark.parametrize("written_at_first", [1, 12, 5000])
def test_a_half_written_archive_is_read_once_it_is_whole(pipe, written_at_first):
    agent = started(pipe.agent())
    lines = numbered(20_000)
    packed = gzip_module.compress("".join(f"{line}\n" for line in lines).encode())
    archive = pipe.logs / "b.log.1.gz"
    archive.write_bytes(packed[:written_at_first])
    pipe.write("a.log", ["meanwhile"])
    pipe.wait_produced()
    wait_for_state(agent, archive, "unfinished archive|first line")
    append_bytes(archive, packed[written_at_first:])
    assert_shipped_once(pipe, agent, pipe.written + lines)


def test_an_archive_of_several_members_is_read_whole(pipe):
    (pipe.logs / "a.log.1.gz").write_bytes(gzip_module.compress(b"one\n") + gzip_module.compress(b"two\n"))
    assert_shipped_once(pipe, pipe.agent(), ["one", "two"])


def test_a_damaged_archive_is_named_and_fails_the_run(pipe):
    archive = gzip(pipe.write("a.log.1", numbered(20_000)))
    with archive.open("r+b") as file:
        file.seek(2000)
        file.write(b"\xff" * 64)
    good = pipe.write("b.log", ["good"])
    assert f"cannot read {archive}: the archive is damaged" in pipe.agent().once(status=1).stderr
    assert {event.path for event in pipe.events()} == {str(good)}


def test_only_the_unread_tail_comes_from_a_copy(pipe):
    path = pipe.write("a.log", numbered(50, "old"))
    agent = pipe.agent({"paths": [pipe.logs / "a.log*"]}).start()
    pipe.wait_produced()
    agent.freeze()
    pipe.write("a.log", numbered(50, "old", start=50))
    copy_and_truncate(path)
    pipe.write("a.log", numbered(200, "new"))
    agent.thaw()
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe, "old")) == 1
    assert [event.offset for event in pipe.events() if event.text == "new 0000000"] == [0]


def test_a_copy_waits_for_the_truncation_that_follows_it(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent().start()
    pipe.wait_produced()
    shutil.copyfile(path, suffixed(path, ".1"))
    wait_for_state(agent, suffixed(path, ".1"), "copy")
    os.truncate(path, 0)
    pipe.write("a.log", numbered(10, "new"))
    assert_shipped_once(pipe, agent)


def test_a_reader_that_got_past_the_end_of_the_copy_resends_nothing(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = started(pipe.agent())
    shutil.copyfile(path, suffixed(path, ".1"))
    pipe.write("a.log", numbered(5, "between copy and truncation"))
    pipe.wait_produced()
    os.truncate(path, 0)
    pipe.write("a.log", numbered(10, "new"))
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("then", [gzip, os.stat], ids=["gzipped", "plain"])
def test_generations_with_the_same_bytes_are_each_shipped(pipe, then):
    path = pipe.write("a.log", numbered(10))
    agent = pipe.agent({"paths": [path]}, **QUICK_TIMERS)
    for days in (["01", "02", "03"], ["04", "05"]):
        agent.once()
        for day in days:
            then(path.rename(suffixed(path, f"-202701{day}")))
            pipe.write("a.log", numbered(10))
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 6

"""Whether a file still holds the same stream."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import append, assert_same_lines, numbered, wait_until
from harness.files import (
    QUICK_TIMERS,
    append_bytes,
    assert_shipped_once,
    behind_proxy,
    distinct,
    file_ids,
    file_status,
    forget_state,
    started,
    status,
    suffixed,
    wait_deleted_closed,
    wait_distinct,
    wait_for_state,
    wait_rescans,
)
from harness.shim import Shim

BANNER = numbered(64, "banner", width=63)
birth_time_or_none = pytest.mark.parametrize("faults", [[], ["no_birth_time"]], ids=["born", "ageless"])


def assert_indexed_once(pipe):
    pipe.sink().once()
    assert_same_lines(pipe.indexed(), pipe.written)


def test_lines_after_a_truncation_while_stopped_arrive_once(pipe):
    path = pipe.write("a.log", numbered(100, "old"))
    agent = pipe.agent()
    agent.once()
    os.truncate(path, 0)
    pipe.write("a.log", numbered(5, "new"))
    for _ in range(3):
        started(agent)
        pipe.wait_produced()
        agent.stop()
    assert_shipped_once(pipe, agent)


def test_acknowledgements_of_old_content_do_not_move_the_new_offset(pipe):
    path = pipe.write("a.log", numbered(1, "old"))
    proxy, agent = behind_proxy(pipe)
    agent.start()
    wait_for_state(agent, path, "up to date")
    proxy.freeze(replies_only=True)
    pipe.write("a.log", numbered(100, "old", start=1))
    pipe.wait_produced()
    os.truncate(path, 0)
    pipe.write("a.log", numbered(5, "new"))
    agent.wait_for_log("truncated")
    assert proxy.held
    proxy.up()
    pipe.wait_produced()
    agent.stop()
    assert file_status(agent, path)["position"] == path.stat().st_size
    pipe.write("a.log", numbered(200, "newer"))
    assert_shipped_once(pipe, agent)


def test_refills_behind_the_same_banner_are_new_content(pipe):
    path = pipe.write("a.log", BANNER + numbered(100, "first"))
    agent = pipe.agent().start()
    for label, count in [("short", 50), ("longer", 300), ("equals", 300)]:
        pipe.wait_produced()
        agent.freeze()
        os.truncate(path, 0)
        pipe.write("a.log", BANNER + numbered(count, label))
        agent.thaw()
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 4
    assert_indexed_once(pipe)


@birth_time_or_none
def test_a_new_file_on_a_reused_inode_is_read_from_its_start(pipe, faults):
    path = pipe.write("a.log", BANNER + numbered(100, "first"))
    agent = pipe.agent()
    shim = Shim(agent, "one_inode", *faults)
    agent.once()
    for label, count in [("equal", 100), ("small", 50), ("large", 300)]:
        path.unlink()
        pipe.write("a.log", BANNER + numbered(count, label))
        agent.once()
    shim.wait_fired("one_inode", *faults)
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 4


@birth_time_or_none
def test_inode_reuse_and_a_reload_with_acknowledgements_pending_keep_generations_apart(pipe, faults):
    path = pipe.write("a.log", BANNER)
    proxy, agent = behind_proxy(pipe)
    shim = Shim(agent, "one_inode", *faults)
    agent.start()
    wait_for_state(agent, path, "up to date")
    proxy.freeze(replies_only=True)
    pipe.write("a.log", numbered(100, "old"))
    pipe.wait_produced()
    path.rename(suffixed(path, ".1")).unlink()
    wait_deleted_closed(agent)
    pipe.write("a.log", BANNER + numbered(200, "new"))
    agent.signal(signal.SIGHUP)
    agent.wait_for_log("reloaded")
    assert proxy.held
    proxy.up()
    shim.wait_fired("one_inode", *faults)
    wait_distinct(pipe)
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 2


@birth_time_or_none
def test_another_device_number_changes_nothing(pipe, faults):
    pipe.write("a.log", numbered(100))
    agent = pipe.agent()
    shim = Shim(agent, *faults)
    agent.once()
    shim.on("other_device")
    pipe.write("a.log", numbered(10, "more"))
    assert_shipped_once(pipe, agent)
    shim.wait_fired("other_device", *faults)
    forget_state(agent)
    agent.once()
    assert len(pipe.produced()) == 220
    assert_same_lines(distinct(pipe), pipe.written)


def test_a_remount_under_a_running_agent_resends_nothing(pipe):
    pipe.write("a.log", numbered(100))
    agent = pipe.agent(**QUICK_TIMERS)
    shim = Shim(agent)
    agent.start()
    pipe.wait_produced()
    shim.on("other_device")
    shim.wait_fired("other_device")
    pipe.write("a.log", numbered(10, "more"))
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("other", ["b.log", "a-2.log", "sub/a.log"])
def test_files_with_the_same_head_are_both_shipped_whole(pipe, other):
    agent = started(pipe.agent())
    for name in ("a.log", other):
        pipe.write(name, BANNER * 2)
    pipe.wait_produced()
    for name in ("a.log", other):
        pipe.write(name, numbered(10, name))
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 2
    if other == "b.log":
        assert_indexed_once(pipe)


def test_tiny_equal_files_arrive_and_empty_ones_make_no_noise(pipe):
    agent = started(pipe.agent())
    for number in range(400):
        (pipe.logs / f"empty-{number}.log").touch()
    for name in ("a.log", "b.log"):
        pipe.write(name, ["nineteen bytes long"])
    pipe.wait_produced()
    assert len(file_ids(pipe)) == 2
    assert "empty" not in agent.log
    pipe.write("empty-7.log", ["no longer"])
    assert_shipped_once(pipe, agent)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_small_file_keeps_its_id_as_it_grows(pipe, end):
    path = pipe.write("a.log", numbered(4, width=24))
    agent = pipe.agent().start()
    pipe.wait_produced()
    pipe.write("a.log", numbered(200, "more"))
    getattr(agent, end)()
    agent.start()
    pipe.write("a.log", ["after the restart"])
    wait_distinct(pipe)
    if end == "stop":
        pipe.wait_produced()
    assert [(file["path"], {file["id"]}) for file in status(agent)["files"]] == [(str(path), file_ids(pipe))]


def test_a_first_line_seen_half_written_leads_to_the_same_id_without_the_state(pipe):
    path = pipe.logs / "a.log"
    path.write_bytes(b"the first ")
    agent = started(pipe.agent())
    append_bytes(path, b"line\n")
    assert_shipped_once(pipe, agent, ["the first line"])
    forget_state(agent)
    agent.once()
    assert len(pipe.produced()) == 2
    assert len(file_ids(pipe)) == 1


def test_a_stale_size_causes_no_rewind(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent(**QUICK_TIMERS)
    shim = Shim(agent)
    agent.start()
    pipe.wait_produced()
    shim.on("stale_size", path.stat().st_size // 2)
    pipe.write("a.log", numbered(100, "more"))
    pipe.wait_produced()
    shim.wait_fired("stale_size")
    agent.stop()
    started(agent)
    shim.off("stale_size")
    pipe.write("a.log", numbered(100, "last"))
    assert_shipped_once(pipe, agent)


def test_a_file_replaced_by_a_longer_copy_adds_only_the_new_lines(pipe):
    path = pipe.write("a.log", numbered(100))
    agent = pipe.agent({"paths": [pipe.logs / "*.log"]}).start()
    pipe.wait_produced()
    copy = shutil.copyfile(path, pipe.home / "copy")
    pipe.written += append(copy, numbered(10, "new"))
    copy.rename(path)
    pipe.write("a.log", numbered(10, "newer"))
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 1


def test_a_file_replaced_by_other_content_is_read_from_its_start(pipe):
    path = pipe.write("a.log", BANNER + numbered(100))
    agent = pipe.agent().start()
    pipe.wait_produced()
    pipe.written += append(pipe.home / "other", BANNER + numbered(200, "other"))
    (pipe.home / "other").rename(path)
    assert_shipped_once(pipe, agent)


def test_a_file_deleted_and_made_again_with_the_same_bytes_is_new(pipe):
    path = pipe.write("a.log", numbered(10))
    agent = pipe.agent().start()
    pipe.wait_produced()
    path.unlink()
    pipe.write("a.log", numbered(10))
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 2


def test_an_overlay_copy_up_adds_only_the_new_lines(pipe):
    lower, upper, work = (pipe.home / name for name in ("lower", "upper", "work"))
    pipe.written += append(lower / "a.log", numbered(100))
    upper.mkdir()
    work.mkdir()
    namespace = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    mount = f"mount -t overlay overlay -o lowerdir={lower},upperdir={upper},workdir={work} {pipe.logs}"
    if subprocess.run([*namespace, "sh", "-c", mount], check=False).returncode:
        pytest.skip("this user cannot mount an overlay")
    agent = pipe.agent()
    agent.wrapper = [*namespace, "sh", "-c", f'{mount} && exec "$@"', "sh"]
    agent.start()
    pipe.wait_produced()
    pipe.written += append(Path(f"/proc/{agent.pid}/root{pipe.logs}/a.log"), ["new"])
    assert (upper / "a.log").exists()
    assert_shipped_once(pipe, agent)


def test_a_dated_file_without_a_birth_time_that_grew_unread_is_reported_as_no_loss(pipe):
    path = pipe.logs / "app-2027-01-02.log"
    append_bytes(path, b"an unfinished")
    agent = pipe.agent(rotate_wait="10ms", rescan_interval="50ms")
    shim = Shim(agent, "no_birth_time")
    started(agent)
    wait_for_state(agent, path, "waiting for the end of an event")
    agent.stop()
    append_bytes(path, b" line\n")
    started(agent)
    wait_rescans(pipe, agent, count=40)
    shim.wait_fired("no_birth_time")
    assert "lost" not in agent.log
    assert_shipped_once(pipe, agent, ["an unfinished line"])


def test_a_truncated_file_that_comes_back_after_long_does_not_get_the_id_of_its_copy(pipe):
    path = pipe.write("app/a.log", ["same first line", *numbered(10, "old")])
    agent = started(pipe.agent(rotate_wait="10ms", rescan_interval="50ms"))
    pipe.wait_produced()
    shutil.copy(path, suffixed(path, ".1"))
    os.truncate(path, 0)
    wait_for_state(agent, suffixed(path, ".1"), "up to date")
    away = path.parent.rename(pipe.home / "away")
    wait_rescans(pipe, agent, count=30)
    away.rename(path.parent)
    pipe.write(path, ["same first line", *numbered(10, "new")])
    pipe.wait_produced()
    assert len(file_ids(pipe, "same")) == 2


def test_a_kill_before_the_first_checkpoint_and_a_refill_with_the_same_first_line_keep_both(pipe):
    pipe.write("warm-up.log", ["warm-up"])
    proxy, agent = behind_proxy(pipe)
    agent.start()
    wait_for_state(agent, pipe.logs / "warm-up.log", "up to date")
    proxy.freeze(replies_only=True)
    path = pipe.write("a.log", ["same first line", *numbered(100, "old")])
    pipe.wait_produced()
    wait_until(lambda: proxy.held, "the acknowledgement to be held")
    agent.kill()
    proxy.up()
    os.truncate(path, 0)
    pipe.write("a.log", ["same first line", *numbered(100, "new")])
    agent.once()
    assert len(file_ids(pipe, "same")) == 2
    assert_indexed_once(pipe)

"""Doing to files what rotation tools do, and asking the agent about them."""

import contextlib
import ctypes
import json
import os
import re
import shutil
import struct
import subprocess
import time
from pathlib import Path

from .lines import assert_same_lines, compare
from .waiting import wait_until

QUICK_TIMERS = {"rotate_wait": "300ms", "rescan_interval": "200ms"}
# No rescan comes to the rescue within a test's deadline.
EVENTS_ONLY = {"rescan_interval": "1h"}
DAY = 86400
IN_OPEN, IN_ISDIR = 0x20, 0x40000000


def started(agent):
    agent.start().wait_for_log("started: following")
    return agent


def behind_proxy(pipe, source=None, **overrides):
    """Returns a Kafka proxy, and an agent that goes through it."""
    proxy = pipe.kafka_proxy()
    return proxy, pipe.agent(source, kafka={"brokers": [proxy.address]}, **overrides)


def assert_shipped_once(pipe, agent, lines=None):
    """Every line reaches the topic while the agent runs, and neither a stop nor a further run adds any."""
    lines = pipe.written if lines is None else lines
    if agent.running:
        pipe.wait_produced(lines)
        agent.stop()
    agent.once()
    assert_same_lines(pipe.produced(), lines)
    assert not re.findall(r".*lost up to.*", agent.log_path.read_text())


def distinct_events(pipe):
    """The topic as the sink would leave it, by offset: for where a kill makes a resend legitimate."""
    events = {(event.file_id, event.offset, event.text): event for event in pipe.events()}
    return sorted(events.values(), key=lambda event: event.offset)


def distinct(pipe):
    return [event.text for event in distinct_events(pipe)]


def wait_distinct(pipe):
    wait_until(
        lambda: not compare(distinct(pipe), pipe.written).lost, lambda: compare(distinct(pipe), pipe.written)
    )
    assert_same_lines(distinct(pipe), pipe.written)


def wait_arrival(pipe, lines):
    """Waits for these lines, whatever else the topic has."""
    wait_until(lambda: set(lines) <= set(pipe.produced()), lambda: compare(pipe.produced(), lines))


def file_ids(pipe, prefix=""):
    return {event.file_id for event in pipe.events() if event.text.startswith(prefix)}


def sources_of(pipe):
    return [record.headers["source"].decode() for record in pipe.kafka.records(pipe.topic)]


def status(agent):
    return json.loads(agent.run("status", "--json").stdout)


def file_status(agent, path):
    return next((file for file in status(agent)["files"] if file["path"] == str(path)), {})


def wait_for_state(agent, path, pattern):
    wait_until(
        lambda: re.search(pattern, file_status(agent, path).get("state", "")),
        lambda: f"{path} to be {pattern!r}: {status(agent)}",
    )


def wait_rescans(pipe, agent, count=2):
    """Returns once the agent has begun to list `logs` this many more times, and once again."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        watch = libc.inotify_add_watch(events.fileno(), bytes(pipe.logs), IN_OPEN)
        assert watch >= 0
        folder_opened = struct.pack("iIII", watch, IN_OPEN | IN_ISDIR, 0, 0)
        for _ in range(count + 1):
            wait_until(lambda: agent.assert_running() or folder_opened in (events.read() or b""), "a rescan")


def open_paths(agent):
    paths = []
    for link in Path(f"/proc/{agent.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            paths.append(os.readlink(link))
    return paths


def reading(agent):
    """How much the agent has read: a measure of its work that no load on the machine changes."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{agent.pid}/io").read_text().splitlines())
    return {"bytes": int(counts["rchar"]), "calls": int(counts["syscr"])}


def wait_open(agent, path):
    wait_until(lambda: str(path) in open_paths(agent), f"{path} to be opened")


def wait_deleted_closed(agent):
    wait_until(
        lambda: not any(re.search(r"/logs/.* \(deleted\)$", path) for path in open_paths(agent)),
        "deleted files to be closed",
    )


def forget_state(agent):
    shutil.rmtree(agent.config["state_dir"])


def write_through(pipe, file, lines):
    """Like pipe.write(), for a writer that keeps its descriptor."""
    file.write("".join(f"{line}\n" for line in lines).encode())
    file.flush()
    pipe.written += lines


def append_bytes(path, data):
    with path.open("ab") as file:
        file.write(data)


def make_old(path, seconds=DAY):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def suffixed(path, suffix):
    return path.with_name(path.name + suffix)


def gzip(path):
    subprocess.run(["gzip", path], check=True)
    return suffixed(path, ".gz")


def copy_and_truncate(path, suffix=".1"):
    shutil.copyfile(path, suffixed(path, suffix))
    os.truncate(path, 0)


def configure_logrotate(pipe, path, *directives):
    """Replaces the file in one step: a running agent may read it at any moment."""
    config = pipe.home / "logrotate.conf"
    config.with_suffix(".new").write_text("\n".join([f"{path} {{", "rotate 100", *directives, "}\n"]))
    config.with_suffix(".new").chmod(0o644)
    return config.with_suffix(".new").replace(config)


def logrotate(pipe, path, *directives):
    """One forced rotation by the real thing."""
    config = configure_logrotate(pipe, path, *directives)
    program = shutil.which("logrotate", path=f"{os.environ['PATH']}:/usr/sbin")
    subprocess.run([program, "--force", "--state", pipe.home / "logrotate.state", config], check=True)


def without_root_powers():
    """A wrapper under which file modes bind the program, whoever runs the tests."""
    return ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []

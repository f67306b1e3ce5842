"""The applications: log files in several formats, a thread that writes them, and their rotation."""

import gzip
import itertools
import json
import math
import random
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

STAMP = "2026-03-01T10:00:00.123456789Z"
WORDS = [
    "accepted",
    "request",
    "timeout",
    "user=ada",
    "größe",
    "請求",
    '"quoted"',
    "back\\slash",
    "200",
    "tab\there",
]


def plain(text, _number):
    return f"{text}\n", text


def crlf(text, _number):
    return f"{text}\r\n", text


def java(text, number):
    frames = [
        f"\tat com.example.Service.call(Service.java:{n})"
        for n in range(number % 11 if number % 4 == 0 else 0)
    ]
    event = "\n".join([text, *frames])
    return f"{event}\n", event


def cri(text, number):
    cut = len(text) // 2 if number % 4 == 0 else 0
    stream = "stderr" if number % 3 == 0 else "stdout"
    fragment = f"{STAMP} {stream} P {text[:cut]}\n" if cut else ""
    return f"{fragment}{STAMP} {stream} F {text[cut:]}\n", text


def json_line(text, number):
    return json.dumps({"@timestamp": STAMP, "message": text, "status": number % 600}) + "\n", text


def with_secrets(text, number):
    if number % 5 == 0:
        return f"DEBUG {text}\n", None
    return f"{text} password=hunter2\n", f"{text} [REDACTED]"


@dataclass
class Format:
    render: Callable  # (text, number) -> what the file gets, and the message that must be indexed, if any
    source: dict
    encoding: str = "utf-8"


FORMATS = {
    "plain": Format(plain, {}),
    "crlf": Format(crlf, {}),
    "java": Format(java, {"multiline": "java"}),
    "cri": Format(cri, {"container": True}),
    "json": Format(json_line, {"parser": "json"}),
    "utf16": Format(crlf, {"encoding": "UTF-16LE"}, "utf-16-le"),
    "filtered": Format(with_secrets, {"exclude_lines": ["^DEBUG"], "redact": [r"password=\S+"]}),
}


class Log:
    """One followed path. No generation is ever deleted unread, so every line can be asked for."""

    def __init__(self, path, form, seed, share):
        self.path, self.form, self.share = path, form, share
        self.name = "/".join(path.parts[-3:-1])
        self.messages = []
        self._rng = random.Random(seed)
        self._phrases = [" ".join(self._rng.choices(WORDS, k=8)) for _ in range(997)]
        self._lock = threading.Lock()
        self._number = self._generations = 0
        self._unwritten = b""
        path.parent.mkdir(parents=True)
        self._file = path.open("ab", buffering=0)

    def write(self, count):
        """Sometimes stops in the middle of the last event, as a buffered writer does."""
        with self._lock:
            rendered = [self._render(self._number + n) for n in range(count)]
            self._number += count
            self.messages += [message for _, message in rendered if message]
            data = self._unwritten + "".join(text for text, _ in rendered).encode(self.form.encoding)
            # A pause inside a multiline event would let its timer close the event, as it should.
            held = self._rng.randrange(20) if count and "multiline" not in self.form.source else 0
            self._file.write(data[: len(data) - held])
            self._unwritten = data[len(data) - held :]

    def _render(self, number):
        return self.form.render(
            f"{self.name} {number:08d} {self._phrases[number % len(self._phrases)]}", number
        )

    def rotate(self, copy_truncate=False, compress=False, dated=False):
        """As logrotate does it, with `delaycompress`."""
        with self._lock:
            self._file.write(self._unwritten)
            self._unwritten = b""
            self._generations += 1
            if not dated:
                self._shift()
            newest = self._sibling(f"-2026{self._generations:04d}" if dated else ".1")
            previous = self._sibling(f"-2026{self._generations - 1:04d}" if dated else ".2")
            if compress and previous.exists():
                _compress(previous)
            if copy_truncate:
                shutil.copyfile(self.path, newest)
                self._file.truncate(0)
            else:
                self.path.rename(newest)
                self._file.close()
                self._file = self.path.open("ab", buffering=0)

    def _shift(self):
        for number in range(self._generations, 0, -1):
            for suffix in ("", ".gz"):
                if (old := self._sibling(f".{number}{suffix}")).exists():
                    old.rename(self._sibling(f".{number + 1}{suffix}"))

    def _sibling(self, suffix):
        return self.path.with_name(self.path.name + suffix)

    def close(self):
        self.write(0)
        self._file.close()


def _compress(path):
    archive = path.with_name(f"{path.name}.gz")
    with path.open("rb") as source, gzip.open(archive, "wb", compresslevel=1) as target:
        shutil.copyfileobj(source, target)
    shutil.copystat(path, archive)
    path.unlink()


class Writer(threading.Thread):
    """Writes `rate` events a second over all logs, except while somebody holds `pause`.

    It slows to a trickle when far ahead of `indexed()`, or most lines would travel after the last fault.
    """

    LEAD_SECONDS = 10
    TICK = 0.05

    def __init__(self, logs, rate, indexed):
        super().__init__(daemon=True)
        self.logs = logs
        self.pause = threading.Lock()
        self._per_share = rate * self.TICK / sum(log.share for log in logs)
        self._lead, self._indexed = rate * self.LEAD_SECONDS, indexed
        self._done = threading.Event()

    def run(self):
        due = time.monotonic()
        for tick in itertools.count():
            if self._done.wait(max(0.001, due - time.monotonic())):
                return
            if tick % 20 == 0:
                ahead = sum(len(log.messages) for log in self.logs) - self._indexed() > self._lead
            with self.pause:
                for log in self.logs:
                    log.write(1 if ahead else math.ceil(log.share * self._per_share))
            due = max(due + self.TICK, time.monotonic() - 1)

    def finish(self):
        self._done.set()
        if self.is_alive():
            self.join()
        for log in self.logs:
            log.write(0)

"""Seeded logs. A plain line has 160 bytes on average, of which zstd -1 leaves about 21."""

# ruff: noqa: E501 (sample lines read best whole)

import gzip
import json
import random
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

FILES = 8
START = 1_780_000_000
SECRET = "token=[0-9a-f]{8}"
EVENT_START = "^[0-9]{4}-"

TEMPLATES = [
    ("INFO", "storage.BlockReceiver", "Received block blk_{big} of size {size} from /{peer} for volume data-{small}"),
    ("INFO", "storage.PacketResponder", "Responder {small} for block blk_{big} is terminating after the last ack"),
    ("INFO", "api.RequestLog", '{peer} "GET /v2/projects/{user}/servers/detail HTTP/1.1" status: 200 len: {size}'),
    ("INFO", "api.RequestLog", '{peer} "POST /v2/projects/{user}/events HTTP/1.1" status: 202 took: {small} ms'),
    ("INFO", "auth.Sessions", "Accepted publickey for {user} from {peer} port {size}, session token={hex} opened"),
    ("WARN", "auth.Sessions", "Failed password for invalid user {user} from {peer}; the attempt was recorded"),
    ("INFO", "jobs.Executor", "Finished task {small}.0 in stage {small}.0; {size} bytes of result sent to the driver"),
    ("DEBUG", "cache.MemoryStore", "Block broadcast_{small} stored as values in memory (estimated size {size} B)"),
    ("WARN", "ipc.Client", "Retrying connect to server {peer}:8020; already tried {small} time(s), sleeping 1000 ms"),
    ("ERROR", "jobs.Allocator", "Could not contact the resource manager at {peer}:8030; will ask again shortly"),
]  # fmt: skip
WORDS = "запрос выполнен ошибка соединения 请求 已完成 连接 失败 用户 登录 数据库 超时 αίτημα σφάλμα".split()  # noqa: SIM905


@dataclass
class Entry:
    millisecond: int
    level: str
    logger: str
    thread: str
    peer: str
    user: str
    size: int
    request: int
    text: str

    def stamp(self, layout: str) -> str:
        return time.strftime(layout, time.gmtime(START + self.millisecond // 1000))

    @property
    def iso(self) -> str:
        return f"{self.stamp('%Y-%m-%dT%H:%M:%S')}.{self.millisecond % 1000:03}Z"


def entries() -> Iterator[Entry]:
    draw = random.Random(1)
    peers = [f"10.251.{draw.randrange(256)}.{draw.randrange(256)}" for _ in range(60)]
    users = [f"{name}{draw.randrange(100)}" for name in ("deploy", "backup", "report", "web") * 3]
    now, kind = 0, 0
    while True:
        bits = draw.getrandbits(128)
        now += 1 + bits % 4
        if bits >> 2 & 1:  # a kind of message comes in runs
            kind = (bits >> 3 & 255) % len(TEMPLATES)
        level, logger, template = TEMPLATES[kind]
        peer, user, size = peers[(bits >> 11 & 255) % 60], users[(bits >> 19 & 255) % 12], bits >> 27 & 16383
        text = template.format(
            big=bits >> 68, size=size, peer=peer, user=user, small=bits >> 41 & 15, hex=f"{bits >> 96:08x}"
        )
        thread, request = f"worker-{bits >> 45 & 3}", bits >> 47 & 0xFFFFF
        yield Entry(now, level, f"org.example.{logger}", thread, peer, user, size, request, text)


def _plain(e: Entry) -> str:
    return f"{e.iso} {e.level} [{e.thread}] {e.logger}: {e.text} #{e.request:05x}"


def _java(e: Entry) -> str:
    frames = [f"\n\tat {e.logger}.step{n}(Worker.java:{(e.size >> n) % 40 + n})" for n in range(12)]
    trace = [*frames[:8], f"\nCaused by: java.io.IOException: no route to {e.peer}", *frames[8:]]
    return _plain(e) + ("".join(trace) if e.level == "ERROR" else "")


def _json(e: Entry) -> str:
    fields = {"time": e.iso, "level": e.level, "thread": e.thread, "size": e.size, "msg": e.text}
    return json.dumps(fields, separators=(",", ":"))


def _access(e: Entry) -> str:
    return (
        f'{e.peer} - {e.user} [{e.stamp("%d/%b/%Y:%H:%M:%S")} +0000] "GET /shop/items/{e.millisecond} HTTP/1.1" '
        f'200 {e.size} "https://example.org/{e.thread}" "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0"'
    )


def _non_ascii(e: Entry) -> str:
    return f"{e.iso} {e.level} {e.peer} " + " ".join(WORDS[(e.size * n >> 5) % 12] for n in range(1, 12))


LAYOUTS: dict[str, Callable[[Entry], str]] = {
    "plain": _plain,
    "java": _java,
    "json": _json,
    "logfmt": lambda e: f"time={e.iso} level={e.level} thread={e.thread} size={e.size} msg={json.dumps(e.text)}",
    "syslog": lambda e: f"{e.stamp('%b %e %H:%M:%S')} node-7.example.org {e.thread}[{e.size}]: {e.logger}: {e.text}",
    "access": _access,
    "non-ascii": _non_ascii,
    "short": lambda e: f"{e.millisecond:09} {e.size:05} ok.",
}  # fmt: skip


def generate(layout: str, count: int) -> list[str]:
    return [LAYOUTS[layout](entry) for entry in islice(entries(), count)]


def from_corpus(folder: Path, count: int) -> list[str]:
    """Repeats the folder's lines. Control characters and outer spaces go, which each shipper treats in its own way."""
    text = "\n".join(path.read_text(errors="replace") for path in sorted(folder.rglob("*")) if path.is_file())
    lines = [kept for line in text.split("\n") if (kept := re.sub(r"[\x00-\x1f\x7f]", " ", line).strip())]
    if not lines:
        raise ValueError(f"there are no lines under {folder}")
    return list(islice(cycle(lines), count))


def as_text(events: list[str]) -> str:
    return "\n".join(events) + "\n"


def _as_cri(events: list[str]) -> bytes:
    """One line in fifty comes in two fragments."""
    records = []
    for number, event in enumerate(events):
        stamp = f"{event[:23]}{number * 7919 % 10**6:06}Z stdout"
        whole = number % 50
        records.append(f"{stamp} F {event}" if whole else f"{stamp} P {event[:80]}\n{stamp} F {event[80:]}")
    return as_text(records).encode()


ENCODERS: dict[str, Callable[[list[str]], bytes]] = {
    "container": _as_cri,
    "gzip": lambda events: gzip.compress(as_text(events).encode(), 6),
    "utf-16": lambda events: ("\ufeff" + as_text(events)).encode("utf-16-le"),
    "gbk": lambda events: as_text(events).encode("gbk"),
}


def write(folder: Path, events: list[str], feature: str = "") -> Path:
    """Spreads the events over FILES files, in the form that the feature reads."""
    folder.mkdir(parents=True, exist_ok=True)
    share = -(-len(events) // FILES)
    for number, start in enumerate(range(0, len(events), share)):
        part = events[start : start + share]
        data = ENCODERS[feature](part) if feature in ENCODERS else as_text(part).encode()
        (folder / f"app-{number}.log{'.gz' if feature == 'gzip' else ''}").write_bytes(data)
    return folder

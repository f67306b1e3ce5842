"""Decodes the agent's Kafka records as docs/record-format.md describes, with none of the product's code."""

from dataclasses import dataclass

FLAGS = [
    *("time", "split", "partial", "stdout", "stderr"),
    *("redacted", "pattern_limit", "withheld", "bad_encoding", "not_container"),
]


@dataclass
class Event:
    text: str  # invalid bytes are surrogates, as in file names
    offset: int
    file_id: str
    path: str
    flags: frozenset = frozenset()
    time_ns: int | None = None


def _text(data):
    return data.decode(errors="surrogateescape")


def _leb128(data):
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _lines(record, origin):
    end = int(record.headers["end"]) - len(record.value)
    for line in record.value.split(b"\n"):
        end += len(line) + 1
        kept = line.lstrip(b"\0")
        if text := kept.removesuffix(b"\r"):
            yield Event(_text(text), end - 1 - len(kept), *origin)


def _table(record, origin):
    numbers = _leb128(record.headers["events"] or b"")
    position, end = 0, int(record.headers["start"])
    for length in numbers:
        covers, size, bits = next(numbers), next(numbers), next(numbers)
        end += covers
        flags = frozenset(name for bit, name in enumerate(FLAGS) if bit and bits >> bit & 1)
        text = _text(record.value[position : position + length])
        yield Event(text, end - size, *origin, flags, next(numbers) if bits & 1 else None)
        position += length + 1


def events_of(record):
    assert record.headers.get("logonce") == b"1", f"not a block of version 1: {record.headers}"
    origin = record.key.decode(), _text(record.headers["path"])
    return list((_table if "events" in record.headers else _lines)(record, origin))

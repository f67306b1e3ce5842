"""Writes the agent's Kafka records as docs/record-format.md describes, to feed a sink with exact blocks."""

import time
import uuid

from .kafka import Record


class Stream:
    """One imagined file. Each block() follows the one before."""

    def __init__(self, path="/var/log/app.log", source="app", **headers):
        self.id = str(uuid.uuid4())
        self.end = 0
        self.headers = {"logonce": "1", "host": "web-1", "path": path, "source": source, **headers}

    def block(self, lines, partition=0, **headers):
        value = "".join(f"{line}\n" for line in lines).encode()
        start, self.end = self.end, self.end + len(value)
        numbers = {"start": str(start), "end": str(self.end), "time": str(int(time.time() * 1000))}
        return Record(value, self.id.encode(), {**self.headers, **numbers, **headers}, partition)

    def blocks(self, lines, size=100, partition=0):
        return [self.block(lines[at : at + size], partition) for at in range(0, len(lines), size)]

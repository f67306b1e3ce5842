"""Decodes the agent's Kafka records as docs/record-format.md describes, with none of the product's code."""

from dataclasses import dataclass


@dataclass
class Event:
    text: str
    file_id: bytes


def events_of(record):
    lines = [line.removesuffix(b"\r") for line in record.value.split(b"\n")]
    return [Event(line.decode(errors="surrogateescape"), record.key) for line in lines if line]

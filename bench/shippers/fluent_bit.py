"""Fluent Bit, if it is on PATH."""

import shutil
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from harness.pipeline import Pipeline
from harness.programs import Program

from .. import logs
from .base import HOST_NAME, PATTERN, AgentJob, PeerProgram, Shipper, SinkJob

ISO_TIME = {"time_key": "time", "time_format": "%Y-%m-%dT%H:%M:%S.%LZ"}
SYSLOG = r"^(?<time>\w+ +\d+ \S+) (?<host>\S+) (?<ident>[^\[:]+)(?:\[(?<pid>\d+)\])?: (?<message>.*)$"
ACCESS = (
    r'^(?<remote>\S+) \S+ (?<user>\S+) \[(?<time>[^\]]+)\] "(?<method>\S+) (?<path>\S+) (?<protocol>[^"]+)" '
    r'(?<code>\d+) (?<size>\S+) "(?<referer>[^"]*)" "(?<agent>[^"]*)"$'
)
PARSERS = {
    "json": {"format": "json", **ISO_TIME},
    "logfmt": {"format": "logfmt", **ISO_TIME},
    "pattern": {"format": "regex", "regex": PATTERN, **ISO_TIME},
    "syslog": {"format": "regex", "regex": SYSLOG, "time_key": "time", "time_format": "%b %d %H:%M:%S"},
    "access": {"format": "regex", "regex": ACCESS, "time_key": "time", "time_format": "%d/%b/%Y:%H:%M:%S %z"},
}
TRACES = f"""[MULTILINE_PARSER]
    name traces
    type regex
    flush_timeout 500
    rule "start_state" "/{logs.EVENT_START}/" "more"
    rule "more" "/^[^0-9]/" "more"
"""
TAIL = {
    "multiline": {"multiline.parser": "traces"},
    "container": {"multiline.parser": "cri"},
    "utf-16": {"unicode.encoding": "UTF-16LE"},
    "gbk": {"generic.encoding": "GBK"},
}


def _section(kind: str, *settings: object) -> str:
    merged = {key: value for part in settings if isinstance(part, dict) for key, value in part.items()}
    return f"[{kind}]\n" + "".join(f"    {key} {value}\n" for key, value in merged.items())


class FluentBit(Shipper):
    name = "Fluent Bit"
    agent_features: ClassVar = {"plain", "bare", "gzip", "format: json", *TAIL}
    sink_features: ClassVar = {"plain", "format: json", "records", "records with ids", *PARSERS}
    binary = Path(shutil.which("fluent-bit") or "")

    def _program(
        self, pipe: Pipeline, sections: list[str], parsers: str, storage: bool = False
    ) -> PeerProgram:
        service = {"flush": 0.2, "grace": 1, "log_level": "warn", "parsers_file": "@HOME@/parsers"}
        head = _section("SERVICE", service, storage and {"storage.path": "@HOME@/state/chunks"})
        files = {"main.conf": head + "".join(sections), "parsers": parsers}
        return PeerProgram(pipe, self, ["-c", "@HOME@/main.conf"], files)

    def agent(self, pipe: Pipeline, job: AgentJob) -> Program:
        many_files = len(list(job.folder.iterdir())) > 100
        tail = {
            "name": "tail",
            "tag": "app",
            "path": job.glob,
            "read_from_head": "on",
            "key": "message",
            "db": "@HOME@/state/tail.db",
            "db.locking": "on",
            "buffer_chunk_size": "32k" if many_files else "256k",  # each file has one
            "buffer_max_size": "1M",
            "mem_buf_limit": "64M",
            "file_cache_advise": "off",
            # With inotify it asks for the size of every file after each event.
            "inotify_watcher": "off" if job.busy else "on",
        }
        kafka = {
            "name": "kafka",
            "match": "*",
            "brokers": pipe.kafka.address,
            "topics": pipe.topic,
            "queue_full_retries": 0,
            "rdkafka.compression.codec": job.codec,
            "rdkafka.linger.ms": 50,
            "rdkafka.queue.buffering.max.messages": 2000000,
        }
        bare = job.feature == "bare"
        # The host is the record's key, which is cheaper than a filter that adds a field.
        layout = {"format": "raw", "raw_log_key": "message"} if bare else {"message_key": HOST_NAME}
        sections = [
            _section(
                "INPUT",
                tail,
                not bare and {"path_key": "log.file.path"},
                TAIL.get(job.feature),
                job.safest and {"storage.type": "filesystem", "db.sync": "full", "refresh_interval": 1},
            ),
            _section("OUTPUT", kafka, layout, job.safest and {"rdkafka.enable.idempotence": "true"}),
        ]
        return self._program(pipe, sections, TRACES, job.safest)

    def sink(self, pipe: Pipeline, job: SinkJob) -> Program:
        kafka = {
            "name": "kafka",
            "tag": "app",
            "brokers": pipe.kafka.address,
            "topics": pipe.topic,
            "group_id": pipe.group,
            "format": "none" if job.feature in PARSERS else "json",
            "poll_ms": 50,
            "rdkafka.auto.offset.reset": "earliest",
            "rdkafka.fetch.queue.backoff.ms": 10,
        }
        output = {
            "name": "es",
            "match": "*",
            "host": urlsplit(job.url).hostname,
            "port": urlsplit(job.url).port,
            "index": pipe.index,
            "suppress_type_name": "on",
            "generate_id": "on",
            "buffer_size": "false",
            "retry_limit": "false",
        }
        filters: list[dict[str, str]] = []
        if job.feature in PARSERS:
            filters = [{"name": "parser", "key_name": "payload", "parser": "own"}]
        if job.real_index:
            unwanted = ("topic", "partition", "offset", "error", "key", "@timestamp")
            filters = [
                {"name": "nest", "operation": "lift", "nested_under": "payload"},
                {"name": "record_modifier", "record": f"host.name {HOST_NAME}"}
                | {f"remove_key {key}": "" for key in unwanted},
            ]
        sections = [_section("FILTER", settings, {"match": "*"}) for settings in filters]
        parser = _section("PARSER", {"name": "own"}, PARSERS.get(job.feature, PARSERS["json"]))
        sections = [_section("INPUT", kafka), *sections, _section("OUTPUT", output)]
        return self._program(pipe, sections, parser).with_jemalloc()

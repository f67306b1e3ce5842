"""logonce with default settings: each config names only its servers and the feature."""

from typing import Any, ClassVar

from harness.pipeline import Pipeline
from harness.programs import Program, build_dir

from .. import logs
from .base import HOST_NAME, PATTERN, AgentJob, Shipper, SinkJob

SOURCES: dict[str, dict[str, Any]] = {
    "multiline": {"multiline": "java"},
    "container": {"container": True},
    "utf-16": {"encoding": "UTF-16LE"},
    "gbk": {"encoding": "GBK"},
    "redaction": {"redact": [logs.SECRET]},
}

# A shared topic's worth of formats, of which the last is the one that fits.
PATTERNS = {
    "pattern": [PATTERN],
    "many patterns": [
        *(rf"^(?<time>\S+) (?<message>.*) (?<code>[a-z]{{{n}}}=-\d+)$" for n in range(1, 61)),
        PATTERN,
    ],
}


class Logonce(Shipper):
    name = "logonce"
    agent_features: ClassVar = {"plain", "gzip", "format: json", *SOURCES}
    sink_features: ClassVar = {"plain", "json", "logfmt", "syslog", "access", "pattern"}
    sink_features |= {"format: json", "records", "records with ids"}
    binary = build_dir() / "logonce-agent"

    def agent(self, pipe: Pipeline, job: AgentJob) -> Program:
        source = {"paths": [job.glob], "parser": job.parser, **SOURCES.get(job.feature, {})}
        kafka = {"format": "json" if job.feature == "format: json" else None}
        program: Program = pipe.agent(source, kafka=kafka, host_name=HOST_NAME)
        return program

    def sink(self, pipe: Pipeline, job: SinkJob) -> Program:
        program: Program = pipe.sink(kafka={"properties": None}, elasticsearch={"urls": [job.url]})
        if job.feature in PATTERNS:
            program.configure(parsers=[{"name": "own", "patterns": PATTERNS[job.feature]}])
        if job.feature == "records with ids":
            program.configure(kafka={"topics": [{"name": pipe.topic, "id": {"fields": ["event.id"]}}]})
        return program

    def produced(self, pipe: Pipeline, feature: str = "plain") -> list[str]:
        return super().produced(pipe) if feature == "format: json" else list(pipe.produced())

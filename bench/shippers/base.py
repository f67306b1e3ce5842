import json
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness.pipeline import Pipeline
from harness.programs import Program
from servers.maven import cache_dir

UNPACKED = cache_dir() / "peers"
HOST_NAME = "node-7"

# The time in a plain line, and the rest as named groups.
PATTERN = r"^(?<time>\S+) (?<level>[A-Z]+) \[(?<thread>[^\]]+)\] (?<logger>[^:]+): (?<message>.*)$"


@dataclass(frozen=True)
class AgentJob:
    """Ship the folder's files to the pipeline's topic, each event with its time, host and path."""

    folder: Path
    feature: str = "plain"
    parser: str | None = None
    codec: str = "lz4"  # a peer's
    busy: bool = False  # every file is being written
    safest: bool = False  # a peer is set up to lose the least, whatever that costs

    @property
    def glob(self) -> str:
        return f"{self.folder}/*.log{'.gz' if self.feature == 'gzip' else ''}"


@dataclass(frozen=True)
class SinkJob:
    """Turn the pipeline's topic into bulk requests."""

    url: str
    feature: str = "plain"
    real_index: bool = False  # a peer must then send ids, and only the event's own fields


class Shipper:
    name: ClassVar[str]
    agent_features: ClassVar[set[str]]
    sink_features: ClassVar[set[str]] = set()
    version_flag: ClassVar[str] = "--version"
    binary: Path

    def agent(self, pipe: Pipeline, job: AgentJob) -> Program:
        raise NotImplementedError

    def sink(self, pipe: Pipeline, job: SinkJob) -> Program:
        raise NotImplementedError

    def environment(self) -> dict[str, str]:
        return {}

    def version(self) -> str:
        command = [str(self.binary), self.version_flag]
        found = re.search(
            r"\d+\.\d+\.\d+", subprocess.check_output(command, env=self.environment(), text=True)
        )
        return found[0] if found else "?"

    def produced(self, pipe: Pipeline, feature: str = "plain") -> list[str]:
        """The text of each event in the topic."""
        command = ["kcat", "-b", pipe.kafka.address, "-C", "-t", pipe.topic, "-e", "-q"]
        command += ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=1000000"]
        records = subprocess.check_output([*command, "-X", "fetch.wait.max.ms=10"]).decode(errors="replace")
        if feature == "bare":
            return records.split("\n")[:-1]
        documents = json.loads("[" + records.rstrip("\n").replace("\n", ",") + "]")
        # Fluent Bit's container parser has its own name for the text.
        return [document.get("message", document.get("log", "")).rstrip("\n") for document in documents]


class PeerProgram(Program):
    """A peer's process. @HOME@ in its files and arguments stands for its folder."""

    def __init__(
        self, pipe: Pipeline, shipper: Shipper, arguments: Sequence[str], files: Mapping[str, str]
    ) -> None:
        Program.__init__(self, shipper.name, pipe.home / f"peer-{len(pipe.programs)}", {})
        self.binary = shipper.binary
        self.env = shipper.environment()
        self.arguments = [word.replace("@HOME@", str(self.home)) for word in arguments]
        (self.home / "state").mkdir()
        for name, text in files.items():
            (self.home / name).write_text(text.replace("@HOME@", str(self.home)))
        pipe.programs.append(self)

    def with_jemalloc(self) -> "PeerProgram":
        """Our sink has it, and it saves a peer's a tenth or more."""
        self.env["LD_PRELOAD"] = "libjemalloc.so.2"
        return self

    def command(self, *_: str) -> list[str]:
        return [*self.wrapper, str(self.binary), *self.arguments]

    def close(self) -> list[str]:
        """A peer's crash shows as lines that it did not deliver."""
        Program.close(self)
        return []


def library_path(root: Path) -> str:
    return ":".join(sorted({str(library.parent) for library in root.rglob("lib*.so.*")}))

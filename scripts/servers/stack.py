"""The stack: a Kafka, a Redis and a search server per user, which outlive the command that starts them."""

import argparse
import contextlib
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import maven
from .kafka import Kafka
from .process import Server, ServerError, reserve_port
from .redis import Redis
from .search import Elasticsearch, Elasticsearch7, OpenSearch, SearchServer

# Not the servers' usual ports, which a machine's own may hold.
PREFERRED_PORTS = {"kafka": 19092, "redis": 16379, "search": 19200}
SEARCH_SERVERS: dict[str, type[SearchServer]] = {
    "opensearch": OpenSearch,
    "elasticsearch": Elasticsearch,
    "elasticsearch7": Elasticsearch7,
}


def state_dir() -> Path:
    return Path(os.environ.get("LOGONCE_STACK") or maven.cache_dir() / "stack").absolute()


class Stack:
    def __init__(self, ports: dict[str, int], product: str) -> None:
        self.kafka = Kafka(state_dir() / "kafka", ports["kafka"])
        self.redis = Redis(state_dir() / "redis", ports["redis"])
        self.search = SEARCH_SERVERS[product](state_dir() / "search", ports["search"])
        self.servers: list[Server] = [self.kafka, self.redis, self.search]
        for server in self.servers:
            server.detached = True

    @classmethod
    def create(cls, product: str) -> "Stack":
        ports = {name: reserve_port(port) for name, port in PREFERRED_PORTS.items()}
        stack = cls(ports, product)
        stack.remove()
        partial = state_dir() / "stack.partial"
        partial.write_text(json.dumps({"ports": ports, "product": product}))
        partial.rename(state_dir() / "stack.json")
        return stack

    @classmethod
    def find(cls) -> "Stack | None":
        """The stack that was last started, if any of its servers is still alive."""
        path = state_dir() / "stack.json"
        stack = cls(**json.loads(path.read_text())) if path.exists() else None
        return stack if stack and any(server.pid for server in stack.servers) else None

    @classmethod
    def running(cls) -> "Stack":
        stack = cls.find()
        if not stack or not all(server.pid for server in stack.servers):
            raise ServerError("the services are not running: start them with `scripts/stack up`")
        return stack

    def remove(self) -> None:
        for server in self.servers:
            server.kill()
            shutil.rmtree(server.home, ignore_errors=True)

    def env(self) -> str:
        return f"KAFKA={self.kafka.address}\nREDIS={self.redis.url}\nELASTICSEARCH={self.search.url}"


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    state_dir().mkdir(parents=True, exist_ok=True)
    with (state_dir() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def up(product: str | None = None) -> Stack:
    """Starts whichever servers are not running. If none is, they start with no data."""
    subprocess.run([Path(__file__).parent.parent / "deps", "services"], check=True)
    with _locked():
        stack = Stack.find() or Stack.create(product or "opensearch")
        if product and type(stack.search) is not SEARCH_SERVERS[product]:
            raise ServerError("another search server is running: run `scripts/stack down` first")
        if missing := [type(server).__name__ for server in stack.servers if not server.pid]:
            print(f"Starting {', '.join(missing)} in {state_dir()}", file=sys.stderr)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Server.start, stack.servers))
    return stack


def down() -> None:
    with _locked():
        if stack := Stack.find():
            stack.remove()


def run(command: list[str]) -> int:
    """Runs a command with the stack up, and leaves no stack behind unless it found one."""
    found = Stack.find()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        up()
        return subprocess.run(command, close_fds=False, check=False).returncode  # make's job server
    finally:
        if not found:
            down()


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/stack",
        description="Runs Kafka, Redis and a search server on loopback.",
        epilog="LOGONCE_CACHE names the folder for downloads, LOGONCE_STACK the one for the servers' data.",
    )
    actions = parser.add_subparsers(dest="action", required=True)
    start = actions.add_parser("up", help="install and start whatever is not running")
    start.add_argument("search", nargs="?", choices=list(SEARCH_SERVERS), help="default: opensearch")
    actions.add_parser("down", help="stop the servers and delete their data")
    actions.add_parser("env", help="print the servers' addresses; fails unless all are running")
    around = actions.add_parser("run", help="up, then a command, then down unless they were running before")
    around.add_argument("command", nargs=argparse.PARSER)
    return parser.parse_args()


def main() -> int:
    args = _arguments()
    os.umask(0o022)
    try:
        if args.action == "run":
            return run(args.command)
        if args.action == "down":
            down()
        else:
            print((up(args.search) if args.action == "up" else Stack.running()).env())
    except (ServerError, OSError, subprocess.CalledProcessError) as error:
        print(f"stack: {error}", file=sys.stderr)
        return 1
    return 0

"""Ships logs while killing the agent and the sink, then reads the index back and counts."""

import argparse
import gzip
import itertools
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Pipeline, compare

STEPS = 40
STEPS_PER_KILL = 4
EVENT_LIMIT = 512 * 1024
INVALID = re.compile("[\udc80-\udcff]")

Logs = dict[str, list[bytes]]  # each file's lines, with their ends


def sample_lines(template: str, count: int) -> Iterator[bytes]:
    rng = random.Random(template)
    for n in range(count):
        yield template.format(
            time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - count + n)),
            client=f"192.0.2.{rng.randrange(1, 255)}",
            number=rng.randrange(1, 9999),
            outcome=rng.choices(["accepted", "declined", "timeout"], [90, 9, 1])[0],
        ).encode()


def sample_logs() -> Logs:
    templates = {
        "web/access.log": '{client} - - [{time}] "GET /orders/{number} HTTP/1.1" 200 {number}\n',
        "shop/eu/payments.log": "{time} INFO payment {number} from {client}: {outcome}\n",
        "shop/legacy/till.log": "{time} till {number} {outcome}\r\n",
        "health.log": "still alive\n",
    }
    return {name: list(sample_lines(template, 25000)) for name, template in templates.items()}


def read_logs(folder: Path) -> Logs:
    """The demo ships copies, so that it knows exactly what was written even if the originals grow."""
    logs = {}
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        name = str(path.relative_to(folder))
        try:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                binary = b"\0" in file.peek(4096)
                lines = [] if binary else file.readlines()
        except (OSError, EOFError) as error:
            print(f"Leaving out {name!r}: {error}")
            continue
        if binary or any(len(line) > EVENT_LIMIT for line in lines):
            print(f"Leaving out {name!r}: the demo compares only text, in lines of up to 512 KiB")
        elif lines:
            logs[f"{name}.txt" if path.suffix == ".gz" else name] = lines
    return logs


def messages(logs: Logs) -> Iterator[str]:
    for lines in logs.values():
        for line in itertools.chain([lines[0].removeprefix(b"\xef\xbb\xbf")], lines[1:]):
            if text := line.removesuffix(b"\n").removesuffix(b"\r").lstrip(b"\0"):
                yield INVALID.sub(
                    lambda byte: f"\\x{ord(byte[0]) & 0xFF:02X}", text.decode(errors="surrogateescape")
                )


def write_step(folder: Path, logs: Logs, step: int) -> None:
    for name, lines in logs.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab") as file:
            file.writelines(lines[len(lines) * step // STEPS : len(lines) * (step + 1) // STEPS])


def ship(pipe: Pipeline, logs: Logs) -> None:
    agent = pipe.agent().start()
    # As a static member, the restarted sink gets its partitions back at once.
    sink = pipe.sink(kafka={"properties": {"group.instance.id": "demo"}}).start()
    victims = itertools.cycle([agent, sink])
    for step in range(STEPS):
        write_step(pipe.logs, logs, step)
        time.sleep(0.3)
        if (step + 1) % STEPS_PER_KILL == 0:
            victim = next(victims)
            progress = f"{(step + 1) / STEPS:4.0%} written, {pipe.count():9,} indexed"
            print(f"  {progress}: kill -9 {victim.binary.name}", flush=True)
            victim.kill().start()
    print("Letting both finish")
    agent.kill().once(timeout=None)
    pipe.wait_consumed(timeout=3600)
    sink.stop()


def main() -> int:
    parser = argparse.ArgumentParser(prog="make demo", description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, help="a folder of logs; default: generated ones")
    parser.add_argument(
        "--name", default="logonce_demo", help="of its topic, group and index, which it replaces"
    )
    args = parser.parse_args()
    folder = args.logs
    logs = read_logs(folder) if folder else sample_logs()
    if not any(messages(logs)):
        parser.error(f"found no lines of text in the folder {folder}")
    with tempfile.TemporaryDirectory(prefix="logonce-demo-") as home:
        pipe = Pipeline(Path(home), args.name)
        try:
            pipe.remove_data()
            print(f"Writing {len(logs)} log files, and killing the agent and the sink as they ship them")
            ship(pipe, logs)
            result = compare(pipe.indexed(), messages(logs))
        finally:
            pipe.close(keep_data=True)
    print(f"\n  written {result.written:11,}\n  indexed {result.arrived:11,}")
    print(f"  lost    {result.lost.total():11,}\n  doubled {result.doubled.total():11,}\n")
    if result:
        print(result)
    query = "" if folder else "q=message:timeout&"
    print(f"Try a search:       curl '{pipe.search.url}/{pipe.index}/_search?{query}size=3&pretty'")
    print("Stop the services:  scripts/stack down")
    return 1 if result else 0


if __name__ == "__main__":
    sys.exit(main())

import argparse
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import chart
from .cases import agent, faults, index, live, scale, sink
from .lab import Lab
from .shippers import SHIPPERS

CASES: dict[str, Callable[[Lab], None]] = {
    "agent": agent.plain,
    **{f"agent-{name}": partial(agent.feature, name) for name in agent.FEATURES},
    "sink": sink.plain,
    **{f"sink-{name}": partial(sink.feature, name) for name in sink.FEATURES},
    "lanes": sink.lanes,
    "pipeline": index.pipeline,
    "recovery": index.recovery,
    "trickle": live.trickle,
    "latency": live.latency,
    "shapes": scale.shapes,
    "many": scale.many,
    "idle": scale.idle,
    "faults": faults.compare_all,
}
CASES = {re.sub(r":? ", "-", name): case for name, case in CASES.items()}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("cases", nargs="*", metavar="ONLY")
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    if unknown := [name for name in args.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]}; there are: {' '.join(CASES)}")
    if args.lines < 10_000:
        parser.error("LINES must be at least 10000")
    if args.corpus and not args.corpus.is_dir():
        parser.error(f"CORPUS: {args.corpus} is not a directory")
    return args


def _setting(args: argparse.Namespace) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = ", ".join(f"{shipper.name} {shipper.version()}" for shipper in SHIPPERS)
    return (
        f"{args.lines:,} {'lines of a corpus' if args.corpus else 'generated lines'}; "
        f"{len(os.sched_getaffinity(0))} cores of {models[0] if models else os.uname().machine}; {versions}."
    )


def main() -> int:
    args = _arguments()
    args.out.mkdir(parents=True, exist_ok=True)
    failed = False
    with tempfile.TemporaryDirectory(prefix="bench-") as home:
        lab = Lab(Path(home), args.lines, args.corpus)
        lab.report.notes.append(_setting(args))
        agent.warm_up(lab)
        for name in args.cases or CASES:
            started = time.monotonic()
            try:
                CASES[name](lab)
            except Exception as error:  # the other cases still have something to say
                traceback.print_exc()
                lab.report.notes.append(f"**{name} failed**: {str(error).partition(chr(10))[0]}")
                failed = True
            print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
            table = lab.report.markdown([shipper.name for shipper in SHIPPERS])
            (args.out / "results.md").write_text(table)
    if picture := chart.draw(lab.report):
        (args.out / "performance.svg").write_text(picture)
    print(f"\n{table}\nThe results are also in {args.out}.")
    return int(failed)


sys.exit(main())

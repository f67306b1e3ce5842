import argparse
import itertools
import math
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from servers.kafka import KafkaCluster

from .faults import AMNESIA, FAULTS, ROLLOVER
from .schedule import Schedule
from .world import World

LONGEST_ROUND = 60
BROKER_SETTINGS = {"auto.create.topics.enable": "false"}


def arguments():
    parser = argparse.ArgumentParser(prog="make chaos")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--duration", type=float, default=120, help="seconds of writing under faults")
    parser.add_argument("--lines", type=int, default=0, help="go on until so many lines are written")
    parser.add_argument("--faults", type=int, default=1, help="go on until so many have fired")
    parser.add_argument("--rate", type=int, default=2000, help="lines a second")
    parser.add_argument("--interval", type=float, default=0.5, help="mean seconds between faults")
    parser.add_argument("--only", action="append", default=[], help="only faults with this in their name")
    args = parser.parse_args()
    if unknown := [word for word in args.only if not any(word in fault.name for fault in FAULTS)]:
        parser.error(f"no fault has {unknown[0]!r} in its name")
    return args


def play_round(world, schedule, kind, seconds):
    """What a failed round leaves in the index and in its folder is kept for study."""
    passed = False
    try:
        world.start()
        with (world.pipe.home / "faults").open("w") as journal:
            schedule.run(world, kind, seconds, journal)
        difference = world.finish()
        passed = not difference
        return difference
    finally:
        if not passed:
            print(f"Kept: the index {world.pipe.index}, and logs and state in {world.pipe.home}")
        world.close(keep_data=not passed)
        if passed:
            shutil.rmtree(world.pipe.home)


def play(args, home, cluster):
    rng = random.Random(args.seed)
    schedule = Schedule(rng, args.interval, args.only)
    rounds = max(2, math.ceil(args.duration / LONGEST_ROUND))
    totals = Counter()
    for number, kind in enumerate(itertools.cycle([ROLLOVER, AMNESIA]), 1):
        if number > rounds and totals["lines"] >= args.lines and schedule.fired.total() >= args.faults:
            break
        started, before = time.monotonic(), schedule.fired.total()
        world = World(home / f"round-{number}", cluster, rng, args.rate)
        difference = play_round(world, schedule, kind, args.duration / rounds)
        faults, seconds = schedule.fired.total() - before, time.monotonic() - started
        print(f"Round {number} ({kind}, {faults} faults, {seconds:.0f} s): {difference}", flush=True)
        totals.update(lines=difference.written, lost=difference.lost.total())
        totals.update(doubled=difference.doubled.total(), altered=difference.foreign.total())
    return schedule, totals


def report(seed, schedule, totals):
    print(f"\n{'fault':40}{'fired':>7}{'missed':>8}")
    for name in sorted(schedule.fired + schedule.missed, key=str.lower):
        print(f"{name:40}{schedule.fired[name]:7}{schedule.missed[name]:8}")
    print(f"\nSeed {seed}: {schedule.fired.total()} faults fired, ", end="")
    print(", ".join(f"{count:,} {name}" for name, count in totals.items()))


def main():
    args = arguments()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print(f"Chaos with seed {args.seed}: {args.duration:g} s at {args.rate} lines a second", flush=True)
    home = Path(tempfile.mkdtemp(prefix="logonce-chaos-"))
    cluster = KafkaCluster(home / "kafka", 3, BROKER_SETTINGS)
    try:
        schedule, totals = play(args, home, cluster.start())
    finally:
        cluster.kill()
    report(args.seed, schedule, totals)
    if totals["lost"] or totals["doubled"] or totals["altered"]:
        return 1
    shutil.rmtree(home)
    return 0


if __name__ == "__main__":
    sys.exit(main())

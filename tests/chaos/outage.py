"""Takes each server away for a long time, under a live writer, and watches memory, log noise and recovery."""

import argparse
import contextlib
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Pipeline, numbered, wait_until

SAMPLES = 10
# Buffers fill early on. In the second half of the outage, memory may move by no more than this.
FLAT_KIB = 2048
QUIET_LINES = 20


def write_for(pipe, seconds, rate):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pipe.write("app.log", numbered(rate // 2, start=len(pipe.written), width=160))
        time.sleep(0.5)


def outage(server, pipe, args):
    """Returns a report, and whether all was as promised."""
    proxies = {"Kafka": pipe.kafka_proxy(), "Redis": pipe.redis_proxy(), "index": pipe.search_proxy()}
    kafka = {"brokers": [proxies["Kafka"].address]}
    programs = {
        "agent": pipe.agent(kafka=kafka).start(),
        "sink": pipe.sink(
            kafka={**kafka, "properties": None},
            redis={"url": proxies["Redis"].url},
            elasticsearch={"urls": [proxies["index"].url]},
        ).start(),
    }
    write_for(pipe, 5, args.rate)
    pipe.wait_indexed()
    logged = {name: len(program.log) for name, program in programs.items()}
    memory = {name: [program.resident_kib()] for name, program in programs.items()}
    proxies[server].down()
    for _ in range(SAMPLES):
        write_for(pipe, args.duration / SAMPLES, args.rate)
        for name, program in programs.items():
            memory[name].append(program.resident_kib())
    logs = {name: program.log[logged[name] :].splitlines() for name, program in programs.items()}
    report = [f"{server} down for {args.duration:g} s: {recover(pipe, proxies[server])}"]
    for name in programs:
        report.append(f"  {name}, MiB resident: {' '.join(f'{kib / 1024:.1f}' for kib in memory[name])}")
        report += [
            f"  {name}, {len(logs[name])} log lines",
            *(f"    {line}" for line in logs[name][:QUIET_LINES]),
        ]
    flat = all(samples[-1] - samples[SAMPLES // 2] <= FLAT_KIB for samples in memory.values())
    return "\n".join(report), flat and 0 < sum(map(len, logs.values())) <= QUIET_LINES


def recover(pipe, proxy):
    before, started = pipe.count(), time.monotonic()
    proxy.up()
    wait_until(lambda: pipe.count() > before, "delivery to resume")
    resumed = time.monotonic() - started
    wait_until(lambda: pipe.count() >= len(pipe.written), "the backlog", timeout=1800)
    done = time.monotonic() - started
    pipe.wait_consumed()
    pipe.wait_indexed()
    return f"resumed after {resumed:.0f} s; all {len(pipe.written):,} lines indexed once after {done:.0f} s"


def main():
    parser = argparse.ArgumentParser(prog="make outage", description=__doc__)
    parser.add_argument("--duration", type=float, default=600, help="seconds")
    parser.add_argument("--rate", type=int, default=1000, help="lines a second")
    args = parser.parse_args()

    def run(server):
        with tempfile.TemporaryDirectory() as home, contextlib.closing(Pipeline(Path(home))) as pipe:
            return outage(server, pipe, args)

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(run, ["Kafka", "Redis", "index"]))
    for report, passed in results:
        print(report if passed else f"FAILED: memory grew, or the log was silent or noisy\n{report}")
    return 0 if all(passed for _, passed in results) else 1


if __name__ == "__main__":
    sys.exit(main())

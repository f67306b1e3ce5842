"""`verify` names what is missing or doubled, and nothing else."""

import json
import os

from harness import http_faults
from harness.lines import numbered
from harness.search import field

WIDTH = 20  # of a line, with its end


def lines(count, start=0):
    return [f"line {n:014}" for n in range(start, start + count)]


def ship(pipe, **source):
    agent, sink = pipe.agent(source=source), pipe.sink()
    agent.once()
    sink.once()
    return agent, sink


def hits_of(pipe, name, numbers):
    """The documents of those lines of a file."""
    offsets = {"terms": {"log.offset": [n * WIDTH for n in numbers]}}
    hits = pipe.hits({"bool": {"filter": [{"term": {"log.file.path": str(pipe.logs / name)}}, offsets]}})
    assert len(hits) == len(numbers)
    return hits


def delete(pipe, name, numbers):
    pipe.search.delete_hits(hits_of(pipe, name, numbers))


def copy(pipe, name, numbers):
    """Indexes the lines again under new ids."""
    actions = [line for hit in hits_of(pipe, name, numbers) for line in ({"create": {}}, hit["_source"])]
    assert not pipe.search.request("POST", f"/{pipe.index}/_bulk", actions)["errors"]


def verify(sink, *args):
    result = sink.run("verify", "--json", *args, status=None)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if report["faults"] else 0)
    return report


def faults(sink, *args):
    """With the ranges in lines."""
    rows = verify(sink, *args)["faults"]
    return sorted(
        (os.path.basename(f["path"]), f["fault"], f["start"] / WIDTH, f["end"] / WIDTH) for f in rows
    )


def test_a_missing_start_middle_end_and_whole_file_are_named_and_replay_restores_them(pipe):
    for name in ("a.log", "b.log", "whole.log"):
        pipe.write(name, lines(100))
    _, sink = ship(pipe)
    assert "No line is missing or doubled" in sink.run("verify").stdout

    delete(pipe, "a.log", [0, 1, 50, 51, 52, 99])
    delete(pipe, "b.log", range(100))
    inside = [("a.log", "missing", 0, 2), ("a.log", "missing", 50, 53)]
    assert faults(sink) == [*inside, ("a.log", "missing", 99, 100), ("b.log", "missing", 0, 100)]
    assert faults(sink, "--no-ledger") == inside
    assert str(pipe.logs / "b.log") in sink.run("verify", status=1).stdout

    sink.run("replay", "--since", "1h")
    report = verify(sink)
    assert (report["faults"], report["files"], report["documents"]) == ([], 3, 300)


def test_duplicates_cannot_hide_losses_in_a_file_of_many_pages(pipe):
    pipe.write("a.log", lines(25000))
    _, sink = ship(pipe)
    # The count of documents and the sums of their offsets and lengths all stay as they were.
    copy(pipe, "a.log", [10, 24000])
    delete(pipe, "a.log", [11, 23999])

    assert faults(sink) == [
        ("a.log", "doubled", 10, 11),
        ("a.log", "doubled", 24000, 24001),
        ("a.log", "missing", 11, 12),
        ("a.log", "missing", 23999, 24000),
    ]


def test_a_twin_is_found_where_a_page_ends_between_the_two(pipe):
    # The long lines make the first slice of offsets hold more than a page.
    pipe.write("a.log", lines(10010) + ["x" * 200000] * 3)
    _, sink = ship(pipe)
    pipe.search.rollover(pipe.index)
    copy(pipe, "a.log", [9999])

    report = verify(sink)
    assert [(f["fault"], f["start"]) for f in report["faults"]] == [("doubled", 9999 * WIDTH)]
    assert report["documents"] == 10014


def test_more_files_than_one_request_takes_are_all_checked(pipe):
    for n in range(1100):
        pipe.write(f"{n}.log", lines(2))
    _, sink = ship(pipe)
    by_id = sorted(
        pipe.hits({"term": {"log.offset": 0}}), key=lambda hit: field(hit["_source"], "log.file.id")
    )
    lost = [by_id[n] for n in (0, 199, 200, 1000, 1099)]
    pipe.search.delete_hits(lost)

    report = verify(sink, "--no-ledger")
    assert [f["file_id"] for f in report["faults"]] == [field(hit["_source"], "log.file.id") for hit in lost]
    assert (report["files"], report["documents"]) == (1100, 2195)


def test_filtered_blank_multiline_and_interleaved_events_raise_no_alarm(pipe):
    def cri(stream, tag, text):
        return f"2026-01-01T00:00:00Z {stream} {tag} {text}"

    pipe.write("plain.log", ["\ufeffa", "", "b", "", ""], end="\r\n")
    pipe.write("app.log", ["skip 1", "error", "  at a", "  at b", "skip 2", "", "last", "skip 3"])
    pipe.write("pod.log", [cri("stdout", "P", "a"), cri("stderr", "F", "b"), cri("stdout", "F", "c")] * 3)
    sources = [
        {"name": "plain", "paths": [pipe.logs / "plain.log"]},
        {
            "name": "app",
            "paths": [pipe.logs / "app.log"],
            "multiline": "indented",
            "exclude_lines": ["^skip"],
        },
        {"name": "pod", "paths": [pipe.logs / "pod.log"], "container": True},
    ]
    pipe.agent(sources=sources).once()
    sink = pipe.sink()
    sink.once()

    report = verify(sink)
    assert (report["faults"], report["documents"]) == ([], 10)
    pipe.search.delete_hits(pipe.hits({"term": {"stream": "stderr"}})[:1])
    assert [fault[:2] for fault in faults(sink)] == [("pod.log", "missing")]


def test_a_line_end_that_came_late_and_lost_state_raise_no_alarm(pipe):
    pipe.write("a.log", ["skipped by the first agent", "one"])
    pipe.write("a.log", ["two"], end="")
    _, sink = ship(pipe, exclude_lines=["^skipped"])
    pipe.write("a.log", ["", "three"])
    ship(pipe)

    pipe.wait_indexed(["skipped by the first agent", "one", "two", "three"])
    assert faults(sink) == []


def test_work_in_flight_raises_no_alarm(pipe):
    pipe.write("a.log", lines(10))
    agent, sink = ship(pipe)
    pipe.write("a.log", lines(10, start=10))
    agent.once()
    proxy = pipe.search_proxy()
    gate = http_faults.Gate(applied=True)
    proxy.inject(gate)
    stuck = pipe.sink(elasticsearch={"urls": [proxy.url]}).start()
    gate.wait_held()
    pipe.wait_indexed()
    stuck.kill()
    gate.open()
    delete(pipe, "a.log", [12, 19])

    report = verify(sink)
    assert (report["faults"], report["files_in_flight"]) == ([], 1)


def test_retention_excuses_old_starts_and_old_files_but_no_other_hole(pipe):
    pipe.write("old.log", lines(10))
    pipe.write("long.log", lines(10))
    agent, sink = ship(pipe)
    oldest = pipe.hits()[0]["_index"]
    pipe.search.rollover(pipe.index)
    pipe.write("long.log", lines(10, start=10))
    pipe.write("new.log", lines(10))
    agent.once()
    sink.once()
    pipe.search.request("DELETE", f"/{oldest}")

    report = verify(sink)
    assert (report["faults"], report["bytes_expired"]) == ([], 20 * WIDTH)
    delete(pipe, "long.log", [15])
    delete(pipe, "new.log", [0, 1])
    assert faults(sink) == [("long.log", "missing", 15, 16), ("new.log", "missing", 0, 2)]
    pipe.search.request("DELETE", f"/_data_stream/{pipe.index}")
    assert faults(sink) == [
        ("long.log", "missing", 0, 20),
        ("new.log", "missing", 0, 10),
        ("old.log", "missing", 0, 10),
    ]


def test_host_path_and_time_narrow_the_audit(pipe):
    for name in ("x/a.log", "xy/b.log"):
        pipe.write(name, [f"2026-01-{day:02} 12:00:00" for day in range(1, 29)])
    _, sink = ship(pipe, parser="timestamped")
    delete(pipe, "x/a.log", [2, 9, 27])
    delete(pipe, "xy/b.log", [20])
    in_a = [("a.log", "missing", n, n + 1) for n in (2, 9, 27)]
    in_b = [("b.log", "missing", 20, 21)]

    assert faults(sink, "--path", f"{pipe.logs}/x/") == in_a
    assert faults(sink, "--path", "*/b.log") == in_b
    assert faults(sink, "--host", field(pipe.documents()[0], "host.name")) == in_a + in_b
    for mistyped in ("--host", "elsewhere"), ("--path", "/nowhere"):
        assert "Found no file" in sink.run("verify", *mistyped, status=1).stdout
    assert verify(sink, "--host", "elsewhere", "--since", "1h")["files"] == 0
    assert faults(sink, "--since", "2026-01-10T00:00:00Z", "--until", "2026-01-15T00:00:00Z") == in_a[1:2]
    assert faults(sink, "--since", "2026-01-15T00:00:00Z") == in_a[2:] + in_b
    assert "takes a duration" in sink.run("verify", "--since", "noon", status=2).stderr


def test_a_server_that_does_not_answer_is_a_failure_and_not_a_clean_bill(pipe):
    pipe.write("a.log", numbered(1))
    ship(pipe)
    search, redis = pipe.search_proxy(), pipe.redis_proxy()
    sink = pipe.sink(elasticsearch={"urls": [search.url]}, redis={"url": redis.url})

    redis.down()
    assert "cannot read the ledger" in sink.run("verify", status=1).stderr
    search.down()
    result = sink.run("verify", "--no-ledger", status=1)
    assert (result.stdout, f"cannot read {pipe.index}" in result.stderr) == ("", True)

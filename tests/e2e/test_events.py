"""Multiline, containers, encodings, filters and redaction, through the real agent."""

import codecs
import gzip
import json

import pytest
from harness.files import distinct, distinct_events
from harness.lines import append, assert_same_lines, numbered
from harness.waiting import wait_until

KIB = 1024
STAMP = "2027-01-02T14:35:11.123456789Z"
PATIENT = {"preset": "java", "timeout": "1h"}
BACKTRACKS = "^(a+)+$"
HARD_LINE = "a" * 60 + "!"


def cri(text, stream="stdout", tag="F"):
    return f"{STAMP} {stream} {tag} {text}"


def docker(text, stream="stdout"):
    return json.dumps({"log": text, "stream": stream, "time": STAMP}, separators=(",", ":"))


def trace(number, frames):
    lines = [f"ERROR request {number} failed", "java.lang.IllegalStateException: no"]
    return "\n".join(
        lines + [f"\tat com.example.Step{frame}.run(Step.java:{number})" for frame in range(frames)]
    )


def wait_for_event(pipe, text):
    wait_until(lambda: text in pipe.produced(), f"the event {text[:60]!r}")


def shipped(pipe, **source):
    """In the file's order: a topic that is only just made may refuse the first batch, and take it later."""
    pipe.agent(source=source).once()
    return [(event.text, set(event.flags)) for event in sorted(pipe.events(), key=lambda event: event.offset)]


@pytest.mark.parametrize("interrupt", ["stop", "kill"])
def test_a_trace_stays_whole_when_the_agent_ends_in_its_middle(pipe, interrupt):
    lines = trace(1, 20).split("\n")
    path = pipe.write("app.log", ["INFO before", *lines[:10]])
    agent = pipe.agent(source={"multiline": PATIENT}).start()
    wait_for_event(pipe, "INFO before")
    getattr(agent, interrupt)()
    append(path, [*lines[10:], "INFO after"])
    agent.once()
    assert distinct(pipe) == ["INFO before", trace(1, 20), "INFO after"]


def test_traces_on_disk_stay_whole_through_a_stall_longer_than_the_timer(pipe):
    traces = [trace(number, 500) for number in range(300)]
    pipe.write("app.log", ["INFO first"])
    proxy = pipe.kafka_proxy()
    agent = pipe.agent(
        source={"multiline": {"preset": "java", "timeout": "100ms"}},
        kafka={"brokers": [proxy.address]},
        metrics=True,
    ).start()
    wait_for_event(pipe, "INFO first")
    proxy.freeze()
    pipe.write("app.log", traces)
    wait_until(lambda: agent.metric("logonce_agent_unacknowledged_bytes") > 1000 * KIB, "a backlog")
    wait_until(lambda: agent.http("/readyz")[0] != 200, "the stall to be noticed")
    agent.kill()
    proxy.reset()
    proxy.up()
    agent.once()
    pipe.sink().once()
    pipe.wait_indexed()


def test_a_quiet_file_gives_up_its_last_trace_and_a_late_frame_is_flagged(pipe):
    path = pipe.write("app.log", [trace(1, 3)])
    pipe.agent(source={"multiline": {"preset": "java", "timeout": "200ms"}}).start()
    wait_for_event(pipe, trace(1, 3))
    append(path, ["\tat late"])
    wait_for_event(pipe, "\tat late")
    assert [event.flags for event in pipe.events()] == [set(), {"partial"}]


def test_an_open_stdout_fragment_survives_a_kill_after_a_stderr_line(pipe):
    path = pipe.write("pods/shop_web-1_0a1b/app/0.log", [cri("first ", tag="P"), cri("oops", "stderr")])
    agent = pipe.agent(source={"container": True}, metrics=True).start()
    wait_until(lambda: agent.metric("logonce_agent_events_total") == 1, "the stderr line's acknowledgement")
    agent.kill()
    append(path, [cri("half")])
    agent.once()
    pipe.sink().once()
    documents = {document["message"]: document for document in pipe.documents()}
    assert {text: document["stream"] for text, document in documents.items()} == {
        "oops": "stderr",
        "first half": "stdout",
    }
    assert pipe.count() == 2
    assert documents["oops"]["@timestamp"].startswith(STAMP[:23])
    assert pipe.hits({"term": {"kubernetes.pod.name": "web-1"}}) != []


@pytest.mark.parametrize(("first", "second"), [("caf\udcc3", "\udca9 au lait"), ("coffee", " with milk")])
def test_a_line_cut_by_rotation_arrives_as_two_partial_pieces(pipe, first, second):
    path = pipe.write("0.log", [cri("whole"), cri(first, tag="P")])
    pipe.agent(source={"container": True}, rotate_wait="1s").start()
    wait_for_event(pipe, "whole")
    path.rename(path.with_name("0.log.20270102-143511"))
    append(path, [cri(second), cri("next")])
    pipe.wait_produced(["whole", first, second, "next"])
    assert {event.text for event in pipe.events() if "partial" in event.flags} == {first, second}


def test_endless_fragments_arrive_in_pieces_within_the_limit(pipe):
    fragments = numbered(600, width=16 * KIB)
    pipe.write("0.log", [*map(docker, fragments), docker("end\n"), docker("normal\n")])
    *pieces, last = shipped(pipe, container=True)
    assert "".join(text for text, _ in pieces) == "".join(fragments) + "end"
    assert all(len(text) <= 512 * KIB and flags == {"split", "stdout"} for text, flags in pieces)
    assert last == ("normal", {"stdout"})


def test_an_endless_line_arrives_in_marked_pieces_through_a_kill(pipe):
    line = "".join(f"{number}é漢😀" for number in range(1_500_000))
    path = pipe.logs / "app.log"
    append(path, [line[: len(line) // 2]], end="")
    agent = pipe.agent(metrics=True).start()
    wait_until(lambda: agent.metric("logonce_agent_events_total") > 3, "the first pieces")
    agent.kill()
    append(path, [line[len(line) // 2 :], "after"])
    agent.once()
    *pieces, last = distinct_events(pipe)
    assert "".join(piece.text for piece in pieces) == line
    assert all(piece.flags == {"split"} and len(piece.text.encode()) <= 512 * KIB for piece in pieces)
    assert (last.text, last.flags) == ("after", set())


def test_the_first_line_after_a_byte_order_mark_parses(pipe):
    encodings = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
    for name in encodings:
        (pipe.logs / f"{name}.log").write_bytes(f'\ufeff{{"message":"{name} é"}}\r\n'.encode(name))
    pipe.agent(source={"parser": "json"}).once()
    pipe.sink().once()
    offsets = {document["message"]: document["log"]["offset"] for document in pipe.documents()}
    assert offsets == {f"{name} é": len("\ufeff".encode(name)) for name in encodings}


@pytest.mark.parametrize("encoding", ["GBK", "UTF-16LE"])
def test_a_named_encoding_is_read_as_text(pipe, encoding):
    lines = numbered(20000, "日志")
    (pipe.logs / "app.log").write_bytes("".join(f"{line}\r\n" for line in lines).encode(encoding))
    assert shipped(pipe, encoding=encoding) == [(line, set()) for line in lines]


def test_invalid_bytes_in_a_line_and_a_file_name_lose_nothing(pipe):
    lines = numbered(1000)
    pipe.write("caf\udce9.log", [*lines[:500], "bad \udcff byte", *lines[501:]])
    pipe.agent().once()
    pipe.sink().once()
    assert_same_lines(pipe.indexed(), [*lines[:500], r"bad \xFF byte", *lines[501:]])
    assert {document["log"]["file"]["path"] for document in pipe.documents()} == {rf"{pipe.logs}/caf\xE9.log"}


def test_a_file_in_another_encoding_gets_one_notice(pipe):
    pipe.write("app.log", numbered(50000, "caf\udce9 au lait"))
    assert pipe.agent().once().stderr.count("set `encoding`") == 1


def test_filtered_and_redacted_text_never_reaches_kafka(pipe):
    pipe.write(
        "app.log",
        ["DEBUG password=one", "INFO password=two ok", "noise", "x" * 1010 + " INFO password=three"],
    )
    events = shipped(
        pipe,
        include_lines=["INFO", "DEBUG"],
        exclude_lines=["^DEBUG"],
        redact=[r"password=\K\S+"],
        max_event_size="1KiB",
    )
    assert events == [
        ("INFO password=[REDACTED] ok", {"redacted"}),
        ("x" * 1010 + " INFO password", {"split"}),
        ("[REDACTED]", {"split", "redacted"}),
    ]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("exclude_lines", (HARD_LINE, {"pattern_limit"})),
        ("redact", ("[WITHHELD]", {"pattern_limit", "withheld"})),
    ],
)
def test_a_pattern_that_backtracks_gives_up_and_flags_the_line(pipe, key, expected):
    pipe.write("app.log", [HARD_LINE] * 40 + ["after"])
    assert shipped(pipe, **{key: [BACKTRACKS]}) == [expected] * 40 + [("after", set())]


def test_preview_uses_the_files_source_and_touches_no_state(pipe):
    path = pipe.write("app.log", ["a", " b\x1b", "token=1"])
    agent = pipe.agent(source={"multiline": "indented", "redact": [r"token=\K\d"]})
    assert agent.run("preview", path).stdout.split("\n") == [
        "         0  a",
        r"             b\x1B",
        "         6  [redacted] token=[REDACTED]",
        "",
    ]
    assert not agent.config["state_dir"].exists()


def test_preview_reads_an_archive_with_a_named_source_or_the_defaults(pipe):
    path = pipe.home / "elsewhere.gz"
    path.write_bytes(gzip.compress(codecs.BOM_UTF8 + b"a\r\n b\r\n" + bytes(5000) + b"last"))
    agent = pipe.agent(source={"multiline": "indented"})

    def events(*options):
        lines = agent.run("preview", "--json", path, *options).stdout.splitlines()
        return [(event["offset"], event["message"]) for event in map(json.loads, lines)]

    assert events("--source", "app") == [(3, "a\n b"), (5010, "last")]
    assert events() == [(3, "a"), (6, " b"), (5010, "last")]
    assert "no source named 'other'" in agent.run("preview", path, "--source", "other", status=2).stderr
    assert "No such file" in agent.run("preview", pipe.home / "missing", status=1).stderr

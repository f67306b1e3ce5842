"""Lines become useful documents, through the real index."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from harness.blocks import Stream
from harness.lines import numbered
from harness.programs import build_dir
from harness.search import field
from servers.search import Elasticsearch, Elasticsearch7


def ship(pipe, sources, **sink_options):
    """`sources` maps a file name to its source's settings."""
    listed = [
        {"name": f"s{n}", "paths": [pipe.logs / name], **more}
        for n, (name, more) in enumerate(sources.items())
    ]
    pipe.agent(sources=listed).once()
    sink = pipe.sink(**sink_options)
    sink.once()
    return sink


def found(pipe, query):
    return sorted(document["message"] for document in pipe.documents({"query_string": {"query": query}}))


def flags(document):
    return field(document, "log.flags", [])


def mapped_fields(pipe):
    return set(pipe.search.request("GET", f"/{pipe.index}/_field_caps?fields=*")["fields"])


def test_each_parser_gives_searchable_and_correctly_timed_fields(pipe):
    access = '10.1.2.3 - - [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 503 9 "-" "curl/8"'
    pipe.write(
        "json", ['{"ts":1700000000123,"level":"error","msg":"j","order":{"id":9007199254740993}}', "no json"]
    )
    pipe.write("logfmt", ['time=2026-01-01T00:00:00+01:00 level=error msg="l 1" user=bob'])
    pipe.write("syslog", ["<11>1 2026-02-03T04:05:06.789Z gw sshd 42 - - s"])
    pipe.write("access", [access])
    pipe.write("mine", ["15.01.2026 12:00:00,250 9 winter", "15.08.2026 12:00:00,250 10 summer"])
    pipe.write("typo", ["t"])
    mine = {
        "name": "mine",
        "patterns": [r"^(?<time>\S+ \S+) (?<took>\d+) (?<message>.*)"],
        "types": {"took": "long"},
        "time_formats": ["%d.%m.%Y %H:%M:%S,%f"],
        "timezone": "Europe/Berlin",
    }
    names = ["json", "logfmt", "syslog", "access", "mine", "typo"]
    ship(pipe, {name: {"parser": name, "fields": {"site.name": name}} for name in names}, parsers=[mine])

    documents = {document["message"]: document for document in pipe.documents()}
    assert {text: document["@timestamp"] for text, document in documents.items() if not flags(document)} == {
        "j": "2023-11-14T22:13:20.123Z",
        "l 1": "2025-12-31T23:00:00.000Z",
        "s": "2026-02-03T04:05:06.789Z",
        access: "2026-10-10T20:55:36.000Z",
        "winter": "2026-01-15T11:00:00.250Z",
        "summer": "2026-08-15T10:00:00.250Z",
    }
    assert documents["j"]["data"]["order"] == {"id": 9007199254740993}
    assert found(pipe, "log.level:error") == ["j", "l 1", "s"]
    assert found(pipe, "data.order.id:9007199254740993 OR data.user:bob") == ["j", "l 1"]
    assert found(pipe, 'http.response.status_code:>=500 AND source.ip:"10.0.0.0/8"') == [access]
    assert found(pipe, "took:>9") == found(pipe, "message:summer") == ["summer"]
    assert found(pipe, "process.pid:42 AND site.name:syslog") == ["s"]
    assert found(pipe, "log.flags:unparsed") == ["no json"]
    assert found(pipe, "log.flags:unknown_parser") == ["t"]


def test_invalid_bytes_in_a_line_or_a_file_name_are_escaped_and_flagged(pipe):
    lines = numbered(999)
    (pipe.logs / "a.log").write_bytes("\n".join(lines).encode() + b"\nbad \xff\xc3 \x00\x1b\n")
    (pipe.logs / os.fsdecode(b"b\xfe.log")).write_bytes(b"good\n")
    ship(pipe, {"*.log": {}})

    pipe.wait_indexed([*lines, "bad \\xFF\\xC3 \x00\x1b", "good"])
    escaped = pipe.documents({"term": {"log.flags": "invalid_utf8"}})
    assert sorted(os.path.basename(field(d, "log.file.path")) for d in escaped) == ["a.log", "b\\xFE.log"]


@pytest.mark.parametrize("product", [None, Elasticsearch], ids=["opensearch", "elasticsearch"])
def test_no_key_collides_with_another_or_uses_up_the_field_limit(pipe, product):
    if product:
        pipe.private_search(product)
    events = [
        {"msg": "value first", "app": "a", "app.x/name": "b"},
        {"msg": "dots first", "app.x/name": "b", "app": "a"},
        {"msg": "value alone", "app": "a"},
        {"msg": "dots alone", "app.x/name": "b"},
        {"msg": "object", "app": {"id": "c"}},
        {"msg": "odd", "": 1, ".": 2, "a..b": None, "list": [1, {"a": []}], "pid": "none", "level": {"a": 1}},
        {"msg": "huge", "blob": "x" * 40000, "small": "kept"},
        {
            "msg": "forged",
            "_id": "1",
            "_index": "x",
            "host": {"name": "x"},
            "log.offset": 1,
            "log.file.id": "x",
        },
        *({"msg": "noise", f"key{n}": n} for n in range(5000)),
        {"msg": "ordinary", "fresh": "yes"},
    ]
    pipe.write("a.log", [json.dumps(event) for event in events])
    sink = ship(pipe, {"a.log": {"parser": "json"}})

    pipe.wait_indexed([event["msg"] for event in events])
    assert not pipe.documents({"exists": {"field": "log.flags"}})
    assert found(pipe, "data.app:a") == ["dots first", "value alone", "value first"]
    assert found(pipe, r"data.app.x\/name:b") == ["dots alone", "dots first", "value first"]
    assert found(pipe, "data.app.id:c OR data.fresh:yes OR data.small:kept") == ["huge", "object", "ordinary"]
    assert not found(pipe, "host.name:x OR log.file.id:x OR log.offset:1 OR _id:1")
    assert len(pipe.documents({"match": {"message": "huge"}})[0]["data_unindexed"]["blob"]) == 40000
    assert len(mapped_fields(pipe)) < 120
    assert json.loads(sink.run("verify", "--json").stdout)["documents"] == len(events)


def test_a_server_without_a_flat_type_still_stores_every_key(pipe):
    pipe.private_search(Elasticsearch7)
    pipe.write("a.log", ['{"msg":"one","level":"info","a":1}', '{"msg":"two","a":{"b":2}}'])
    ship(pipe, {"a.log": {"parser": "json"}}, elasticsearch={"data_stream": False})

    assert {d["message"]: d["data"] for d in pipe.documents()} == {"one": {"a": 1}, "two": {"a": {"b": 2}}}
    assert found(pipe, "log.level:info") == ["one"]


def test_a_field_that_the_users_own_mapping_refuses_sends_only_that_line_back_to_text(pipe):
    template = {"index_patterns": [pipe.index], "priority": 500, "data_stream": {}}
    pipe.search.request("PUT", f"/_index_template/{pipe.name}", template)
    clash = '{"time":1700000000,"msg":"b","user":{"id":1}}'
    pipe.write("a.log", ['{"msg":"a","user":"bob"}', clash, '{"msg":"c","user":"eve"}'])
    ship(
        pipe,
        {"a.log": {"parser": "json", "fields": {"env": "prod"}}},
        elasticsearch={"install_template": False},
    )

    documents = {document["message"]: document for document in pipe.documents()}
    assert {text: d.get("data") for text, d in documents.items()} == {
        "a": {"user": "bob"},
        clash: None,
        "c": {"user": "eve"},
    }
    refused = documents[clash]
    assert (flags(refused), refused["env"], refused["@timestamp"]) == (
        ["refused"],
        "prod",
        "2023-11-14T22:13:20.000Z",
    )
    assert "data.user" in refused["error"]["message"]


def test_the_year_comes_from_the_read_time_so_a_replay_adds_nothing(pipe):
    def block(read_at, line):
        return Stream(parser="syslog").block([line], time=str(int(read_at.timestamp() * 1000)))

    pipe.kafka.create_topic(pipe.topic)
    late = block(datetime(2021, 1, 1, 0, 0, 5, tzinfo=UTC), "Dec 31 23:59:58 gw a: old year")
    early = block(datetime(2020, 12, 31, 23, 59, 58, tzinfo=UTC), "Jan  1 00:00:05 gw a: new year")
    pipe.kafka.produce(pipe.topic, [late, early])
    pipe.sink().once()
    pipe.search.rollover(pipe.index)
    pipe.sink().run("replay", "--since", "1h")

    assert sorted((d["@timestamp"], d["message"]) for d in pipe.documents()) == [
        ("2020-12-31T23:59:58.000Z", "old year"),
        ("2021-01-01T00:00:05.000Z", "new year"),
    ]


def test_a_line_that_makes_a_pattern_run_away_is_indexed_and_flagged(pipe):
    runaway = "a" * 60 + "!"
    pipe.write("a.log", ["aa", runaway, "aaa"])
    ship(pipe, {"a.log": {"parser": "mine"}}, parsers=[{"name": "mine", "patterns": ["^(?<run>(a+)+)$"]}])

    assert {d["message"]: flags(d) for d in pipe.documents()} == {
        "aa": [],
        runaway: ["pattern_limit", "unparsed"],
        "aaa": [],
    }


def preview(*args, stdin=b""):
    command = [build_dir() / "logonce-sink", "preview", *args]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=60, check=False)


def test_preview_needs_no_config_and_reads_files_as_windows_saves_them():
    result = preview("--parser", "json", "-", stdin=b'\xef\xbb\xbf{"msg":"a"}\r\n\r\nb\r\n{"msg":"c"}')

    documents = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(d["message"], d["log"]["offset"], flags(d)) for d in documents] == [
        ("a", 3, []),
        ("b", 18, ["unparsed"]),
        ("c", 21, []),
    ]
    assert (result.returncode, b"1 of 3 lines did not parse" in result.stderr) == (0, True)


def test_preview_lets_no_control_character_reach_the_terminal():
    result = preview("-", stdin="\x1b[2J \x9b2J £5".encode())

    assert '"\\u001b[2J \\u009b2J £5"' in result.stdout.decode()


def test_preview_takes_parsers_from_the_config_and_names_what_is_wrong(pipe):
    path = pipe.write("a.log", ["n=5"])
    sink = pipe.sink(parsers=[{"name": "mine", "type": "logfmt", "types": {"n": "long"}}])

    assert json.loads(sink.run("preview", "--parser", "mine", path).stdout)["n"] == 5
    assert "timestamped, mine" in sink.run("preview", "--parser", "mien", path, status=2).stderr
    assert "No such file" in sink.run("preview", pipe.logs / "absent", status=1).stderr
    assert "Is a directory" in sink.run("preview", pipe.logs, status=1).stderr

"""Files that more than one source could take."""

import pytest
from harness import numbered, wait_until
from harness.files import assert_shipped_once, logrotate, sources_of, started, status


def two_sources(pipe, first, second):
    return [
        {"name": "first", "paths": [pipe.logs / first]},
        {"name": "second", "paths": [pipe.logs / second]},
    ]


@pytest.mark.parametrize(("first", "second"), [("x/y/*.log", "."), ("**/*.log", "x/y"), ("*/*/a.log", "x")])
def test_a_file_belongs_to_the_first_source_that_matches_it(pipe, first, second):
    pipe.write("x/y/a.log", numbered(5))
    assert_shipped_once(pipe, pipe.agent(sources=two_sources(pipe, first, second)))
    assert set(sources_of(pipe)) == {"first"}


def test_a_file_passes_to_an_earlier_source_when_a_link_leads_that_one_to_it(pipe):
    path = pipe.write("pods/0.log", numbered(5))
    agent = started(pipe.agent(sources=two_sources(pipe, "*.log", "pods")))
    pipe.wait_produced()
    (pipe.logs / "web.log").symlink_to(path)
    wait_until(lambda: status(agent)["files"][0]["source"] == "first", "the file to change hands")
    pipe.write(path, ["later"])
    assert_shipped_once(pipe, agent)
    assert [event.path for event in pipe.events() if event.text == "later"] == [f"{pipe.logs}/web.log"]


@pytest.mark.parametrize("mode", ["create", "copytruncate"])
@pytest.mark.parametrize(("second", "unseen"), [(".", 2), ("a.log.*", 0)], ids=["catch-all", "archives"])
def test_rotation_does_not_hand_lines_to_a_later_source(pipe, mode, second, unseen):
    path = pipe.write("a.log", numbered(5, "first"))
    agent = pipe.agent(sources=two_sources(pipe, "*.log", second))
    for rotations in (1, 1 + unseen):
        pipe.write("a.log", numbered(5, start=len(pipe.written)))
        agent.once()
        for _ in range(rotations):
            pipe.write("a.log", numbered(5, start=len(pipe.written)))
            logrotate(pipe, path, mode, "compress", "delaycompress")
    assert_shipped_once(pipe, agent)
    assert set(sources_of(pipe)) == {"first"}


def test_a_later_source_keeps_the_dated_files_that_it_alone_names(pipe):
    pipe.write("b.log.20270102", numbered(5))
    assert_shipped_once(pipe, pipe.agent(sources=two_sources(pipe, "*.log", "b.log.*")))
    assert set(sources_of(pipe)) == {"second"}

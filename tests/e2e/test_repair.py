"""The runbook's path from missing documents to a clean `verify`."""

import json

import pytest
from harness import numbered


@pytest.mark.parametrize("remedy", ["replay", "resend"])
def test_documents_deleted_from_the_middle_of_a_file_are_found_and_restored(pipe, remedy):
    path = pipe.write("a.log", numbered(1000))
    agent, sink = pipe.agent().start(), pipe.sink().start()
    pipe.wait_indexed()
    pipe.wait_consumed()
    sink.run("verify")

    width = len(pipe.written[0]) + 1
    pipe.search.delete_hits(pipe.hits({"range": {"log.offset": {"gte": 400 * width, "lt": 450 * width}}}))
    assert pipe.count() == 950
    (fault,) = json.loads(sink.run("verify", "--json", status=1).stdout)["faults"]
    assert (fault["path"], fault["fault"]) == (str(path), "missing")
    assert (fault["start"], fault["end"]) == (400 * width, 450 * width)

    if remedy == "replay":
        sink.run("replay", "--since", "1h")
    else:
        agent.run("resend", path)
    pipe.wait_consumed()
    pipe.wait_indexed()
    sink.run("verify")

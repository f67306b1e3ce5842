"""The sink's main job, fed with records that the tests write."""

import json

from harness import numbered
from harness.blocks import Stream


def test_blocks_are_indexed_line_for_line_and_a_group_reset_adds_nothing(pipe):
    lines = numbered(20_000)
    pipe.kafka.create_topic(pipe.topic, 3)
    pipe.kafka.produce(
        pipe.topic, [r for n in range(4) for r in Stream(f"/{n}.log").blocks(lines[n::4], 50, n % 3)]
    )
    sink = pipe.sink()
    summary = json.loads(sink.run("--once", "--json").stdout)
    assert (summary["records"], summary["documents_indexed"], summary["records_in_doubt"]) == (400, 20_000, 0)
    assert pipe.kafka.lag(pipe.group, pipe.topic) == 0
    assert json.loads(sink.run("--once", "--json").stdout)["records"] == 0

    pipe.search.rollover(pipe.index)
    pipe.kafka.delete_group(pipe.group)
    summary = json.loads(sink.run("--once", "--json").stdout)
    assert (summary["duplicate_records"], summary["records_in_doubt"]) == (4 * 64, 4 * 36)
    assert (summary["documents_indexed"], summary["already_present"]) == (0, 4 * 36 * 50)
    pipe.wait_indexed(lines)

"""Shared by the sink's tests."""

from harness import numbered, wait_until
from harness.blocks import Stream


def send(pipe, lines, size=100, partition=0, stream=None, topic=None):
    """Produces the lines as blocks of one file, expects them in the index, and returns the records."""
    records = (stream or Stream()).blocks(lines, size, partition)
    pipe.kafka.produce(topic or pipe.topic, records)
    pipe.written += lines
    return records


def settle(pipe):
    pipe.wait_consumed()
    pipe.wait_indexed()


def committed(pipe):
    return sum(pipe.kafka.committed(pipe.group, pipe.topic).values())


def running_sink(pipe, partitions=1, **overrides):
    """Returns a sink that has indexed and committed one record, so that the stream exists."""
    pipe.kafka.create_topic(pipe.topic, partitions)
    sink = pipe.sink(metrics=True, **overrides).start()
    send(pipe, numbered(10, "first"))
    settle(pipe)
    return sink


def proxied_sink(pipe, partitions=1, elasticsearch=None, **overrides):
    proxy = pipe.search_proxy()
    search = {"urls": [proxy.url], **(elasticsearch or {})}
    return running_sink(pipe, partitions, elasticsearch=search, **overrides), proxy


def wait_metric(sink, name, at_least=1, **labels):
    wait_until(
        lambda: sink.metric(f"logonce_sink_{name}", **labels) >= at_least, f"{name} to reach {at_least}"
    )


def wait_ready(sink, ready=True):
    """Returns what /readyz says."""

    def answer():
        status, text = sink.http("/readyz")
        return (status == 200) == ready and [text]

    return wait_until(answer, f"readiness to be {ready}")[0]


def wait_members(pipe, *partition_counts):
    wait_until(
        lambda: sorted(pipe.kafka.members(pipe.group)) == sorted(partition_counts),
        f"members with {partition_counts} partitions",
    )


def recreate_topic(pipe):
    pipe.kafka.delete_topic(pipe.topic)
    wait_until(lambda: pipe.topic not in pipe.kafka.topics(), "the topic to go")
    pipe.kafka.create_topic(pipe.topic)


def dead_letters(pipe):
    return pipe.kafka.records(f"{pipe.group}-dead-letters")

"""The other tests are worth only as much as the harness's faults and verdicts."""

import http.client

import pytest
from confluent_kafka import Producer
from harness import assert_same_lines, http_faults, wait_until
from harness.kafka import KafkaClient
from harness.programs import Program
from harness.search import Search


def test_a_duplicate_does_not_hide_a_loss():
    with pytest.raises(AssertionError, match="3 written, 3 arrived, 1 lost, 1 doubled"):
        assert_same_lines(["a", "a", "c"], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("echo '==1==ERROR: LeakSanitizer: detected memory leaks' >&2", "LeakSanitizer"),
        ("echo 'a.c:1:2: runtime error: signed integer overflow' >&2", "overflow"),
        ("kill -SEGV $$", "SIGSEGV"),
    ],
)
def test_a_crash_or_a_sanitizer_report_is_noticed(tmp_path, script, fault):
    program = Program("any", tmp_path / "program", {})
    program.wrapper = ["sh", "-c", script]
    program.run(status=None)
    assert fault in program.close()[0]


def test_a_kafka_client_cannot_go_round_its_proxy(pipe):
    proxy = pipe.kafka_proxy()
    pipe.kafka.create_topic(pipe.topic)
    KafkaClient(proxy.address).produce(pipe.topic, [b"one"])
    assert proxy.requests[proxy.PRODUCE] == 1

    proxy.down()
    producer = Producer({"bootstrap.servers": proxy.address, "log_level": 0, "reconnect.backoff.max.ms": 100})
    producer.produce(pipe.topic, b"two")
    assert producer.flush(0.3) == 1
    proxy.up()
    wait_until(lambda: producer.flush(1) == 0)
    assert [record.value for record in pipe.kafka.records(pipe.topic)] == [b"one", b"two"]


def test_the_http_proxy_applies_only_what_it_says(pipe):
    proxy = pipe.search_proxy()

    def bulk(*messages):
        lines = [line for message in messages for line in ({"create": {}}, {"message": message})]
        return Search(proxy.url).request("POST", f"/{pipe.name}/_bulk", lines)

    dropped = proxy.inject(http_faults.drop_reply, times=1)
    with pytest.raises((OSError, http.client.HTTPException)):
        bulk("applied")
    busy = http_faults.item_error(429, "busy")
    proxy.inject(http_faults.rewrite_items(lambda _, document: busy if b"refused" in document else None))
    assert [item["create"]["status"] for item in bulk("refused", "kept")["items"]] == [429, 201]
    assert dropped.fired == 1
    assert_same_lines(pipe.indexed(), ["applied", "kept"])

"""Administers, reads and writes Kafka with a client of its own, apart from the one under test."""

import contextlib
import logging
import time
from dataclasses import dataclass

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    ElectionType,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
)

from .waiting import DEADLINE, wait_until


@dataclass
class Record:
    value: bytes | None
    key: bytes | None = None
    headers: dict | None = None
    partition: int = -1
    offset: int = -1
    timestamp: int = 0


def _results(futures):
    return {key: future.result(DEADLINE) for key, future in futures.items()}


class KafkaClient:
    def __init__(self, address):
        self.address = address
        self._config = {"bootstrap.servers": address, "logger": logging.getLogger("kafka"), "log_level": 2}
        self.admin = AdminClient(self._config)

    def topics(self):
        return self.admin.list_topics(timeout=DEADLINE).topics

    def partitions(self, topic):
        """Returns {number: metadata}, which is empty for a missing topic. Asking does not create one."""
        found = self.topics().get(topic)
        return found.partitions if found else {}

    def create_topic(self, topic, partitions=1, config=None, **options):
        settings = {key: str(value) for key, value in (config or {}).items()}
        _results(self.admin.create_topics([NewTopic(topic, partitions, config=settings, **options)]))
        self._wait_for_partitions(topic, partitions)

    def add_partitions(self, topic, total):
        _results(self.admin.create_partitions([NewPartitions(topic, total)]))
        self._wait_for_partitions(topic, total)

    def _wait_for_partitions(self, topic, count):
        wait_until(lambda: len(self.end_offsets(topic)) == count, f"{count} partitions of {topic}")

    def configure_topic(self, topic, config):
        entries = [
            ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET)
            for key, value in config.items()
        ]
        _results(
            self.admin.incremental_alter_configs(
                [ConfigResource("topic", topic, incremental_configs=entries)]
            )
        )

    def restore_leaders(self, topic):
        """Waits until every replica has caught up, then gives each partition back to its first one."""

        def in_sync():
            return all(len(part.isrs) == len(part.replicas) for part in self.partitions(topic).values())

        wait_until(in_sync, f"the replicas of {topic} to catch up")
        self.admin.elect_leaders(ElectionType.PREFERRED).result(DEADLINE)

    def delete_topic(self, topic):
        _results(self.admin.delete_topics([topic]))

    def _offsets(self, topic, which):
        def ask():
            wanted = {TopicPartition(topic, number): which for number in self.partitions(topic)}
            with contextlib.suppress(KafkaException):  # a new partition has no leader for a moment
                found = _results(self.admin.list_offsets(wanted)) if wanted else {}
                return [{place.partition: result.offset for place, result in found.items()}]

        return wait_until(ask, f"the offsets of {topic}")[0]

    def end_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.latest())

    def committed(self, group, topic):
        """Returns {partition: offset} for the partitions that have a commit."""
        (reply,) = _results(
            self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        ).values()
        return {p.partition: p.offset for p in reply.topic_partitions if p.topic == topic and p.offset >= 0}

    def lag(self, group, topic):
        committed = self.committed(group, topic)
        return sum(end - committed.get(number, 0) for number, end in self.end_offsets(topic).items())

    def members(self, group):
        """Returns the number of partitions that each member of the group holds."""
        description = _results(self.admin.describe_consumer_groups([group]))[group]
        return [len(member.assignment.topic_partitions) for member in description.members]

    def delete_group(self, group):
        """Forgets the group's offsets, once its last member has gone."""
        wait_until(lambda: not self.members(group), f"{group} to have no members")
        _results(self.admin.delete_consumer_groups([group]))

    def delete_records(self, topic, partition, before):
        _results(self.admin.delete_records([TopicPartition(topic, partition, before)]))

    def produce(self, topic, records):
        """Takes Records, or values alone, and returns when all are acknowledged."""
        errors = []
        producer = Producer({**self._config, "enable.idempotence": True})
        for item in records:
            record = item if isinstance(item, Record) else Record(item)
            producer.produce(
                topic,
                record.value,
                record.key,
                partition=record.partition,
                timestamp=record.timestamp,
                headers=record.headers or {},
                on_delivery=lambda error, _: error and errors.append(error),
            )
            if len(producer) > 50000:
                producer.flush(DEADLINE)
        assert producer.flush(DEADLINE) == 0, f"cannot produce to {topic}"
        assert not errors, errors[:3]

    def records(self, topic):
        """Everything that the topic holds now, in order of partition and offset."""
        starts = self._offsets(topic, OffsetSpec.earliest())
        ends = {number: end for number, end in self.end_offsets(topic).items() if end > starts.get(number, 0)}
        if not ends:
            return []
        options = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(
            {**self._config, **options, "fetch.wait.max.ms": 10, "auto.offset.reset": "earliest"}
        )
        with contextlib.closing(consumer):
            consumer.assign([TopicPartition(topic, number, starts.get(number, 0)) for number in ends])
            return sorted(self._read_to(consumer, ends), key=lambda record: (record.partition, record.offset))

    @staticmethod
    def _read_to(consumer, ends):
        deadline = time.monotonic() + DEADLINE
        while ends:
            assert time.monotonic() < deadline, f"cannot read up to the offsets {ends}"
            if (message := consumer.poll(1)) is None:
                continue
            number, error = message.partition(), message.error()
            if not error:
                headers = dict(message.headers() or [])
                yield Record(
                    message.value(), message.key(), headers, number, message.offset(), message.timestamp()[1]
                )
            at_end = (
                error.code() == KafkaError._PARTITION_EOF
                if error
                else message.offset() + 1 >= ends.get(number, 0)
            )
            if at_end:
                ends.pop(number, None)

    def delete_all(self, word):
        """Deletes the topics and idle groups whose names contain `word`."""
        if topics := [topic for topic in self.topics() if word in topic]:
            with contextlib.suppress(KafkaException):
                _results(self.admin.delete_topics(topics))
        listed = self.admin.list_consumer_groups().result(DEADLINE).valid
        if groups := [group.group_id for group in listed if word in group.group_id]:
            with contextlib.suppress(KafkaException):  # a killed member stays until its session ends
                _results(self.admin.delete_consumer_groups(groups))

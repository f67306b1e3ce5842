# logonce-sink indexes what agents put into Kafka, each line once. Sinks of one group share the work.
#
#   logonce-sink keys     lists every key, with its default
#   logonce-sink check    tries this config, each server and each permission
#
# A value may hold ${NAME}, from the environment; the service reads sink.env beside this file.

kafka:
  brokers: [localhost:9092]
  group: logonce
  topics: [logs]
  #tls:
  #  ca_file: /etc/logonce/ca.pem
  #sasl:
  #  mechanism: PLAIN
  #  username: logonce-sink
  #  password_file: /etc/logonce/kafka-password

# The ledger of what has been indexed. This Redis must not evict keys.
redis:
  url: redis://localhost:6379
  #password_file: /etc/logonce/redis-password

# Elasticsearch or OpenSearch. Each source gets a data stream.
elasticsearch:
  urls: [http://localhost:9200]
  index: logs-{source}-default
  #username: logonce
  #password_file: /etc/logonce/elasticsearch-password
  #tls:
  #  ca_file: /etc/logonce/ca.pem

# /metrics for Prometheus, with /healthz and /readyz.
#metrics:
#  listen: 127.0.0.1:9481

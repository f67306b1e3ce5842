"""Real Kafka, Redis, OpenSearch and Elasticsearch servers on loopback, for tests, demo and benchmarks."""

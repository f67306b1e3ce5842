# logonce-agent ships log files to Kafka. It ships nothing until a source is named below or in conf.d/.
#
#   logonce-agent keys           lists every key, with its default
#   logonce-agent check          tries this config, Kafka and the paths
#   logonce-agent preview FILE   shows the events that FILE would give
#
# A value may hold ${NAME}, from the environment; the service reads agent.env beside this file.

kafka:
  brokers: [localhost:9092]
  topic: logs
  #tls:
  #  ca_file: /etc/logonce/ca.pem
  #sasl:
  #  mechanism: PLAIN
  #  username: logonce-agent
  #  password_file: /etc/logonce/kafka-password

# A file belongs to the first source that matches it. A directory is walked recursively, and rotated and
# gzipped generations are followed without being named.
sources:
  #- name: system
  #  paths: [/var/log/syslog, /var/log/auth.log]
  #  parser: syslog

  #- name: app
  #  paths: [/var/log/app, "/srv/**/*.log"]
  #  exclude: ["*.tmp"]
  #  multiline: java
  #  exclude_lines: ['GET /healthz']
  #  redact: ['password=\K\S+']
  #  fields: {service.name: shop}

  #- name: pods
  #  paths: [/var/log/pods]
  #  container: true

# /metrics for Prometheus, with /healthz and /readyz.
#metrics:
#  listen: 127.0.0.1:9480

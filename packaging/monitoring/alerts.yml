# Prometheus alert rules. LogonceDown needs the scrape jobs' names to start with "logonce".
groups:
  - name: logonce
    rules:
      - alert: LogonceDown
        expr: up{job=~"logonce.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} does not answer."
          description: Lines wait in their files or in Kafka until rotation or retention removes them.

      - alert: LogonceStalled
        expr: logonce_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} on {{ $labels.instance }} cannot deliver."
          description: Its status command names the cause.

      - alert: LogonceAgentLostBytes
        expr: increase(logonce_agent_lost_bytes_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Log text on {{ $labels.instance }} vanished before it was delivered."
          description: The agent's log names the files.

      - alert: LogonceAgentUnreadableFiles
        expr: logonce_agent_unreadable_files > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} cannot read {{ $value }} files or directories."
          description: logonce-agent status lists them.

      - alert: LogonceAgentBehind
        expr: logonce_agent_behind_bytes > 100 * 1024 * 1024 and deriv(logonce_agent_behind_bytes[15m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} is {{ $value | humanize1024 }}B behind and not catching up."
          description: Check Kafka's throughput and the sources' rate_limit.

      - alert: LogonceAgentHoldsDisk
        expr: logonce_agent_held_bytes > 1024 * 1024 * 1024
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} holds {{ $value | humanize1024 }}B of deleted files."
          description: The space is freed once they are delivered. max_held_bytes caps it, at the price of lines.

      - alert: LogonceAgentReloadFailed
        expr: increase(logonce_agent_reload_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.instance }} refused its new config."
          description: It runs on the old one. logonce-agent check names the fault.

      - alert: LogonceSinkLostRecords
        expr: increase(logonce_sink_lost_records_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka removed records before a sink had read them.
          description: logonce-sink verify names what is missing, and logonce-agent resend restores it.

      - alert: LogonceSinkLagging
        expr: >-
          sum by (job, topic) (logonce_sink_lag_records) > 1000
          and sum by (job, topic) (deriv(logonce_sink_lag_records[15m])) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The sinks are {{ $value }} records behind on {{ $labels.topic }} and not catching up."
          description: logonce-sink status shows what holds them. If nothing does, add sinks or indexing capacity.

      - alert: LogonceSinkDeadLetters
        expr: increase(logonce_sink_dead_letters_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The sink on {{ $labels.instance }} could not index some events."
          description: They are in the dead-letter topic. logonce-sink replay --dead-letters tries them again.

      - alert: LogonceSinkUnchecked
        expr: increase(logonce_sink_unchecked_documents_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The sink on {{ $labels.instance }} indexed documents in doubt without a lookup."
          description: After a rollover they may be doubled. logonce-sink check tries the read privileges.

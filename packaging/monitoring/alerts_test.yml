# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'up{job="logonce-sink"}', values: 0+0x60}
      - {series: logonce_healthy, values: 0+0x60}
      - {series: logonce_agent_lost_bytes_total, values: 0+0x50 9+0x10}
      - {series: logonce_agent_unreadable_files, values: 2+0x60}
      - {series: logonce_agent_behind_bytes, values: 200000000+1000x60}
      - {series: logonce_agent_held_bytes, values: 2000000000+0x60}
      - {series: logonce_agent_reload_failures_total, values: 0+0x50 1+0x10}
      - {series: logonce_sink_lost_records_total, values: 0+0x50 1+0x10}
      - {series: 'logonce_sink_lag_records{topic="logs", partition="0"}', values: 2000+10x60}
      - {series: logonce_sink_dead_letters_total, values: 0+0x50 1+0x10}
      - {series: logonce_sink_unchecked_documents_total, values: 0+0x50 1+0x10}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 1h, exp_samples: [{labels: "{}", value: 11}]}

  - name: old faults, other jobs and a shrinking backlog fire none
    interval: 1m
    input_series:
      - {series: 'up{job="node"}', values: 0+0x60}
      - {series: logonce_healthy, values: 0+0x10 1+0x50}
      - {series: logonce_agent_lost_bytes_total, values: 0+0x10 9+0x50}
      - {series: logonce_agent_behind_bytes, values: 900000000-1000000x60}
      - {series: 'logonce_sink_lag_records{topic="logs", partition="0"}', values: 9000-10x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}

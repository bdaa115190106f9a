rule_files: [../../../deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'leakhunt_verdict{instance="a:9464", verdict="leak"}', values: 0x10 1x30}
      - {series: 'leakhunt_verdict{instance="a:9464", verdict="no-leak"}', values: 1x10 0x30}
      - {series: 'leakhunt_seconds_to_limit{instance="a:9464"}', values: _x10 7200x10 1800x20}
      - {series: 'leakhunt_spikes_total{instance="a:9464"}', values: 0x5 1x35}
    alert_rule_test:
      - {eval_time: 20m, alertname: MemoryLeak}
      - {eval_time: 20m, alertname: MemoryLimitNear}
      - {eval_time: 4m, alertname: MemorySpike}
      - {eval_time: 30m, alertname: MemorySpike}
      - eval_time: 30m
        alertname: MemoryLeak
        exp_alerts:
          - exp_labels: {instance: "a:9464", verdict: leak, severity: warning}
            exp_annotations: {summary: "Memory leaks. The report at http://a:9464/ names the holder."}
      - eval_time: 30m
        alertname: MemoryLimitNear
        exp_alerts:
          - exp_labels: {instance: "a:9464", severity: critical}
            exp_annotations: {summary: A leak will reach the memory limit in 30m 0s.}
      - eval_time: 8m
        alertname: MemorySpike
        exp_alerts:
          - exp_labels: {instance: "a:9464", severity: warning}
            exp_annotations: {summary: "Memory spiked. The report at http://a:9464/ says what allocated it."}

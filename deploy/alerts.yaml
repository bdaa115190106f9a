# Prometheus rules for the metrics of `leakhunt watch --listen`.
groups:
  - name: leakhunt
    rules:
      - alert: MemoryLeak
        expr: leakhunt_verdict{verdict="leak"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Memory leaks. The report at http://{{ $labels.instance }}/ names the holder.
      - alert: MemoryLimitNear
        expr: leakhunt_seconds_to_limit < 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A leak will reach the memory limit in {{ $value | humanizeDuration }}.
      - alert: MemorySpike
        expr: increase(leakhunt_spikes_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Memory spiked. The report at http://{{ $labels.instance }}/ says what allocated it.

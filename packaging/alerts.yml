# Prometheus alert rules. The server judges its own alarms, with hysteresis, so most of these only
# pass them on. docs/runbook.md says what to do about each.
groups:
  - name: trackyard
    rules:
      - alert: TrackyardDown
        expr: up{job="trackyard"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "Trackyard on {{ $labels.instance }} does not answer"
      - alert: TrackyardFixesAtRisk
        expr: trackyard_alarm{name=~"live_lag|lane_full|disk_low|store_failing|segment_damaged|data_lost"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} is raised on {{ $labels.instance }}"
      - alert: TrackyardNeedsAttention
        expr: trackyard_alarm{name=~"backlog_growing|lane_paused|register_full|dead_letter_spike|breaker_open|clock_skew|notify_failing|certificate_failing|forward_behind|forward_expiring|device_contested"} == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} is raised on {{ $labels.instance }}"
      - alert: TrackyardFixesDropped
        expr: increase(trackyard_fixes_dropped_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "The backfill lane on {{ $labels.instance }} is dropping its oldest fixes"
      - alert: TrackyardDiskFillsSoon
        expr: trackyard_disk_full_in_seconds < 14 * 86400
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "The disk on {{ $labels.instance }} will be full in {{ $value | humanizeDuration }}"

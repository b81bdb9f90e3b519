# Prometheus rules. They expect the scrape job to be named flotilla.
groups:
  - name: flotilla
    rules:
      - alert: FlotillaNodeDown
        expr: up{job="flotilla"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Losing one more node may stop writes."
      - alert: FlotillaPeerUnreachable
        expr: flotilla_nodes{state="down"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of its peers. `flotilla status` names them."
      - alert: FlotillaNotReady
        expr: flotilla_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not caught up."
      - alert: FlotillaRangeWithoutLeader
        expr: flotilla_raft_groups_leaderless > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows no leader for {{ $value }} groups, which refuse its writes."
      - alert: FlotillaRequestsFailing
        expr: >-
          sum by (instance) (rate(flotilla_request_errors_total{error=~"overloaded|unavailable|timeout|server"}[5m]))
          / sum by (instance) (rate(flotilla_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.instance }} fail."
      - alert: FlotillaReplicaDamaged
        expr: flotilla_raft_groups_rebuilding > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is rebuilding a damaged replica. Check its disk."
      - alert: FlotillaDiskFilling
        expr: flotilla_disk_free_bytes / flotilla_disk_size_bytes < 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."
      - alert: FlotillaDiskFull
        expr: flotilla_disk_full == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes no more data. Enlarge its volume."
      - alert: FlotillaSlowDisk
        expr: histogram_quantile(0.99, rate(flotilla_raft_log_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take {{ $value | humanizeDuration }}, and writes wait for them."
      - alert: FlotillaWritesBacklogged
        expr: flotilla_storage_ranges_backlogged > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Writes on {{ $labels.instance }} wait for flushes or merges. Add nodes, or faster disks."

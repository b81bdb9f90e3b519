# For `promtool test rules`: all ten alerts fire for a sick node, and none for a healthy one.
rule_files: [../../../../deploy/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="flotilla", instance="sick"}', values: "0x20"}
      - {series: 'up{job="flotilla", instance="well"}', values: "1x20"}
      - {series: 'flotilla_nodes{state="down", instance="sick"}', values: "1x20"}
      - {series: 'flotilla_nodes{state="down", instance="well"}', values: "0x20"}
      - {series: 'flotilla_nodes{state="up", instance="well"}', values: "3x20"}
      - {series: 'flotilla_ready{instance="sick"}', values: "0x20"}
      - {series: 'flotilla_ready{instance="well"}', values: "1x20"}
      - {series: 'flotilla_raft_groups_leaderless{instance="sick"}', values: "4x20"}
      - {series: 'flotilla_raft_groups_leaderless{instance="well"}', values: "0x19 4"}
      - {series: 'flotilla_requests_total{kind="write", instance="sick"}', values: "0+100x20"}
      - {series: 'flotilla_requests_total{kind="write", instance="well"}', values: "0+100x20"}
      - {series: 'flotilla_request_errors_total{kind="write", error="timeout", instance="sick"}', values: "0+5x20"}
      - {series: 'flotilla_request_errors_total{kind="write", error="invalid", instance="well"}', values: "0+50x20"}
      - {series: 'flotilla_raft_groups_rebuilding{instance="sick"}', values: "1x20"}
      - {series: 'flotilla_raft_groups_rebuilding{instance="well"}', values: "0x20"}
      - {series: 'flotilla_disk_free_bytes{instance="sick"}', values: "10x20"}
      - {series: 'flotilla_disk_free_bytes{instance="well"}', values: "50x20"}
      - {series: 'flotilla_disk_size_bytes{instance="sick"}', values: "100x20"}
      - {series: 'flotilla_disk_size_bytes{instance="well"}', values: "100x20"}
      - {series: 'flotilla_disk_full{instance="sick"}', values: "1x20"}
      - {series: 'flotilla_disk_full{instance="well"}', values: "0x20"}
      - {series: 'flotilla_raft_log_sync_seconds_bucket{le="0.5", instance="sick"}', values: "0+100x20"}
      - {series: 'flotilla_raft_log_sync_seconds_bucket{le="+Inf", instance="sick"}', values: "0+100x20"}
      - {series: 'flotilla_raft_log_sync_seconds_bucket{le="0.002", instance="well"}', values: "0+100x20"}
      - {series: 'flotilla_raft_log_sync_seconds_bucket{le="+Inf", instance="well"}', values: "0+100x20"}
      - {series: 'flotilla_storage_ranges_backlogged{instance="sick"}', values: "2x20"}
      - {series: 'flotilla_storage_ranges_backlogged{instance="well"}', values: "0x20"}
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{instance="sick"}', value: 10}]

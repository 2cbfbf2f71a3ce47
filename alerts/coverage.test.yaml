# Unknown causes, failing taps, lag, limits and reloads.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: consumed and deep queues, and a backlog from before the tap, have unknown causes
    interval: 1m
    input_series:
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="consumed", role="dead_letter"}
        values: 0+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="consumed", status="has_consumers"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="consumed", method="depth"}
        values: 1+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="consumed", reason="unknown"}
        values: 0 0 10+0x18
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="deep", role="dead_letter"}
        values: 20000+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="deep", status="ok"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="deep", method="depth"}
        values: 1+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="tapped", role="dead_letter"}
        values: 5+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="tapped", status="from_tap"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="tapped", method="tap"}
        values: 1+0x20
      - series: dlx_sample_coverage_ratio{job="dlx", instance="a", vhost="/", queue="tapped"}
        values: 0+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="failed", role="dead_letter"}
        values: 5+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="failed", status="symfony"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="failed", method="depth"}
        values: 1+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="untold", role="dead_letter"}
        values: 5+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="untold", status="delivery_limit"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="untold", method="tap"}
        values: 1+0x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DLXQueueBlind
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: consumed, status: has_consumers}
            exp_annotations:
              summary: 'The causes of dead letters in consumed in vhost / are unknown (not read: has_consumers)'
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: deep, status: ok}
            exp_annotations:
              summary: The causes of dead letters in deep in vhost / are unknown (only part of it is sampled)
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: tapped, status: from_tap}
            exp_annotations:
              summary: The causes of dead letters in tapped in vhost / are unknown (they came before its tap)
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: failed, status: symfony}
            exp_annotations:
              summary: 'The causes of dead letters in failed in vhost / are unknown (not read: symfony)'
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: untold, status: delivery_limit}
            exp_annotations:
              summary: 'The causes of dead letters in untold in vhost / are unknown (not read: delivery_limit)'
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind

  - name: a consumed queue that gets nothing or has a tap, and one being replayed, are quiet
    interval: 1m
    input_series:
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="idle", role="dead_letter"}
        values: 0+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="idle", status="has_consumers"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="idle", method="depth"}
        values: 1+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="idle", reason="unknown"}
        values: 7+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="tapped", role="dead_letter"}
        values: 0+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="tapped", status="has_consumers"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="tapped", method="tap"}
        values: 1+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="tapped", reason="unknown"}
        values: 0 0 1+0x18
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="replayed", role="dead_letter"}
        values: 900+0x20
      - series: dlx_sample_status{job="dlx", instance="a", vhost="/", queue="replayed", status="draining"}
        values: 1+0x20
      - series: dlx_counting_info{job="dlx", instance="a", vhost="/", queue="replayed", method="depth"}
        values: 1+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="replayed", reason="unknown"}
        values: 0+0x20
    alert_rule_test:
      - {eval_time: 20m, alertname: DLXQueueBlind, exp_alerts: []}

  - name: a failing tap fires, unless a replica's works or the route allows none
    interval: 1m
    input_series:
      - series: dlx_tap_status{job="dlx", instance="a", vhost="/", queue="dlq", status="forbidden"}
        values: 1+0x20
      - series: dlx_tap_status{job="dlx", instance="a", vhost="/", queue="covered", status="error"}
        values: 1+0x20
      - series: dlx_tap_status{job="dlx", instance="b", vhost="/", queue="covered", status="ok"}
        values: 1+0x20
      - series: dlx_tap_status{job="dlx", instance="a", vhost="/", queue="parked", status="default_exchange"}
        values: 1+0x20
      - series: dlx_tap_status{job="dlx", instance="a", vhost="/", queue="full", status="queue_full"}
        values: 1+0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: DLXTapFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: DLXTapFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, status: forbidden}
            exp_annotations:
              summary: The tap of dlq in vhost / does not work (forbidden)
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxtapfailing

  - name: a lasting lag fires, and a burst does not
    interval: 1m
    input_series:
      - series: dlx_stream_lag_entries{job="dlx", instance="a", vhost="/", queue="dlq"}
        values: 5000+0x20
      - series: dlx_stream_lag_entries{job="dlx", instance="a", vhost="/", queue="burst"}
        values: 9000-1000x9 0+0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXStreamLagging, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXStreamLagging
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq}
            exp_annotations:
              summary: The exporter is 5000 dead letters behind on dlq in vhost /
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxstreamlagging

  - name: an exceeded limit fires
    interval: 1m
    input_series:
      - series: dlx_limit_exceeded{job="dlx", instance="a", limit="queues"}
        values: 1+0x20
      - series: dlx_limit_exceeded{job="dlx", instance="a", limit="sources"}
        values: 0+0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: DLXLimitExceeded, exp_alerts: []}
      - eval_time: 15m
        alertname: DLXLimitExceeded
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, limit: queues}
            exp_annotations:
              summary: The exporter of job dlx is over its limit on queues, and leaves something out
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxlimitexceeded

  - name: one replica's failed reload fires until it is mended
    interval: 1m
    input_series:
      - series: dlx_config_last_reload_successful{job="dlx", instance="a"}
        values: 1 0+0x9 1
      - series: dlx_config_last_reload_successful{job="dlx", instance="b"}
        values: 1+0x11
    alert_rule_test:
      - eval_time: 6m
        alertname: DLXConfigReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx refused its new configuration, and still uses the old one
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxconfigreloadfailed
      - {eval_time: 11m, alertname: DLXConfigReloadFailed, exp_alerts: []}

# Unknown causes, failing taps, lag, limits and reloads.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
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
              page_url: ''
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
              page_url: ''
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

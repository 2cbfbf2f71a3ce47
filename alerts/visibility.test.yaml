# What the exporter cannot see, and the exporter itself.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: a failing tap fires, unless a replica's works or the route allows none
    interval: 1m
    input_series:
      - {series: 'dlx_tap_status{job="dlx", instance="a", vhost="/", queue="dlq", status="forbidden"}', values: 1+0x20}
      - {series: 'dlx_tap_status{job="dlx", instance="a", vhost="/", queue="covered", status="error"}', values: 1+0x20}
      - {series: 'dlx_tap_status{job="dlx", instance="b", vhost="/", queue="covered", status="ok"}', values: 1+0x20}
      - {series: 'dlx_tap_status{job="dlx", instance="a", vhost="/", queue="parked", status="default_exchange"}', values: 1+0x20}
      - {series: 'dlx_tap_status{job="dlx", instance="a", vhost="/", queue="full", status="queue_full"}', values: 1+0x20}
      - {series: 'dlx_tap_status{job="dlx", instance="a", vhost="/", queue="exact", status="too_few_replicas"}', values: 1+0x20}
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
      - {series: 'dlx_stream_lag_entries{job="dlx", instance="a", vhost="/", queue="dlq"}', values: 5000+0x20}
      - {series: 'dlx_stream_lag_entries{job="dlx", instance="a", vhost="/", queue="burst"}', values: 9000-1000x9 0+0x10}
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
      - {series: 'dlx_limit_exceeded{job="dlx", instance="a", limit="queues"}', values: 1+0x20}
      - {series: 'dlx_limit_exceeded{job="dlx", instance="a", limit="sources"}', values: 0+0x20}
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
      - {series: 'dlx_config_last_reload_successful{job="dlx", instance="a"}', values: 1 0+0x9 1}
      - {series: 'dlx_config_last_reload_successful{job="dlx", instance="b"}', values: 1+0x11}
    alert_rule_test:
      - eval_time: 6m
        alertname: DLXConfigReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx refused its new configuration, and still uses the old one
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxconfigreloadfailed
      - {eval_time: 11m, alertname: DLXConfigReloadFailed, exp_alerts: []}

  - name: a vhost without permission fires, and its neighbour does not
    interval: 1m
    input_series:
      - {series: 'dlx_vhosts_selected{job="dlx", instance="a"}', values: 2+0x20}
      - {series: 'dlx_vhost_visible{job="dlx", instance="a", vhost="/"}', values: 1+0x20}
      - {series: 'dlx_vhost_visible{job="dlx", instance="a", vhost="billing"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: DLXVhostNotVisible, exp_alerts: []}
      - eval_time: 15m
        alertname: DLXVhostNotVisible
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: billing}
            exp_annotations:
              summary: The exporter's user has no permission on vhost billing
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxvhostnotvisible

  - name: a filter that matches no vhost fires
    interval: 1m
    input_series:
      - {series: 'dlx_vhosts_selected{job="dlx", instance="a"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: DLXVhostNotVisible
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx}
            exp_annotations:
              summary: The exporter's vhost filter matches nothing
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxvhostnotvisible

  - name: failing polls fire one alert
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a"}', values: 1 0+0x20}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: DLXBrokerUnreachable, exp_alerts: []}
      - eval_time: 6m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx cannot poll RabbitMQ
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - {eval_time: 20m, alertname: DLXExporterStale, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXExporterDown, exp_alerts: []}

  - name: a poll that hangs fires
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a"}', values: 1+0x20}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXExporterStale, exp_alerts: []}
      - eval_time: 11m
        alertname: DLXExporterStale
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx serves figures that are 11m 0s old
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale

  - name: one healthy replica is enough
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a"}', values: 1+0x20}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}', values: 0+60x20}
      - {series: 'dlx_up{job="dlx", instance="failing"}', values: 0+0x20}
      - {series: 'dlx_up{job="dlx", instance="hung"}', values: 1+0x20}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="dlx", instance="hung"}', values: 0+0x20}
      - {series: 'dlx_up{job="dlx", instance="gone"}', values: 1 stale}
    alert_rule_test:
      - {eval_time: 20m, alertname: DLXBrokerUnreachable, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXExporterStale, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXExporterDown, exp_alerts: []}

  - name: one broker's exporter disappears
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a", cluster="eu"}', values: 1 stale}
      - {series: 'dlx_up{job="dlx", instance="b", cluster="us"}', values: 1+0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: DLXExporterDown, exp_alerts: []}
      - eval_time: 6m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, cluster: eu}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

  - name: the only exporter disappears
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a"}', values: 1 stale}
    alert_rule_test:
      - eval_time: 6m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

  - name: no exporter was ever scraped
    interval: 1m
    input_series: []
    alert_rule_test:
      - eval_time: 5m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus gets no metrics from any dlx-exporter
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

  - name: a replaced pod is quiet
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a", pod="a", node="n1", pod_template_hash="h1"}', values: 1 stale}
      - {series: 'dlx_up{job="dlx", instance="b", pod="b", node="n2", pod_template_hash="h2"}', values: _x3 1+0x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: DLXExporterDown, exp_alerts: []}

  - name: of exporters split by vhost, one that dies, one that cannot poll and one that hangs are noticed
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a"}', values: 1+0x20}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}', values: 0+60x20}
      - {series: 'dlx_vhost_visible{job="dlx", instance="a", vhost="fine"}', values: 1+0x20}
      - {series: 'dlx_up{job="dlx", instance="b"}', values: 1 1 stale}
      - {series: 'dlx_vhost_visible{job="dlx", instance="b", vhost="dead"}', values: 1 1 stale}
      - {series: 'dlx_up{job="dlx", instance="c"}', values: 1 1 0+0x18}
      - {series: 'dlx_vhost_visible{job="dlx", instance="c", vhost="refused"}', values: 1 1 stale}
      - {series: 'dlx_up{job="dlx", instance="d"}', values: 1+0x20}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="dlx", instance="d"}', values: 0+0x20}
      - {series: 'dlx_vhost_visible{job="dlx", instance="d", vhost="hung"}', values: 1+0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: dead}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx for vhost dead
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown
      - eval_time: 20m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: refused}
            exp_annotations:
              summary: The exporter of job dlx for vhost refused cannot poll RabbitMQ
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - eval_time: 20m
        alertname: DLXExporterStale
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: hung}
            exp_annotations:
              summary: The exporter of job dlx for vhost hung serves figures that are 20m 0s old
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale

  - name: a deleted vhost and a replaced pod are quiet, and a whole job gives one alert
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="a"}', values: 1+0x4 stale}
      - {series: 'dlx_vhost_visible{job="dlx", instance="a", vhost="/"}', values: 1+0x4 stale}
      - {series: 'dlx_vhost_visible{job="dlx", instance="a", vhost="deleted"}', values: 1 1 stale}
      - {series: 'dlx_up{job="dlx", instance="b"}', values: _x6 1+0x13 0+0x9 stale}
      - {series: 'dlx_vhost_visible{job="dlx", instance="b", vhost="/"}', values: _x6 1+0x13 stale}
    alert_rule_test:
      - {eval_time: 19m, alertname: DLXExporterDown, exp_alerts: []}
      - {eval_time: 29m, alertname: DLXExporterDown, exp_alerts: []}
      - eval_time: 29m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx cannot poll RabbitMQ
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - eval_time: 40m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

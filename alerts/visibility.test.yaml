# What the exporter cannot see, and the exporter itself.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: a vhost without permission fires, and its neighbour does not
    interval: 1m
    input_series:
      - series: dlx_vhosts_selected{job="dlx", instance="a"}
        values: 2+0x20
      - series: dlx_vhost_visible{job="dlx", instance="a", vhost="/"}
        values: 1+0x20
      - series: dlx_vhost_visible{job="dlx", instance="a", vhost="billing"}
        values: 0+0x20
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
      - series: dlx_vhosts_selected{job="dlx", instance="a"}
        values: 0+0x20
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
      - series: dlx_up{job="dlx", instance="a"}
        values: 1 0+0x20
      - series: dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}
        values: 0+0x20
    alert_rule_test:
      - {eval_time: 5m, alertname: DLXBrokerUnreachable, exp_alerts: []}
      - eval_time: 6m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx cannot poll RabbitMQ
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - {eval_time: 20m, alertname: DLXExporterStale, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXExporterDown, exp_alerts: []}

  - name: a poll that hangs fires
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x20
      - series: dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}
        values: 0+0x20
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXExporterStale, exp_alerts: []}
      - eval_time: 11m
        alertname: DLXExporterStale
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx serves figures that are 11m 0s old
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale

  - name: one healthy replica is enough
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x20
      - series: dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}
        values: 0+60x20
      - series: dlx_up{job="dlx", instance="failing"}
        values: 0+0x20
      - series: dlx_up{job="dlx", instance="hung"}
        values: 1+0x20
      - series: dlx_poll_last_success_timestamp_seconds{job="dlx", instance="hung"}
        values: 0+0x20
      - series: dlx_up{job="dlx", instance="gone"}
        values: 1 stale
    alert_rule_test:
      - {eval_time: 20m, alertname: DLXBrokerUnreachable, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXExporterStale, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXExporterDown, exp_alerts: []}

  - name: one broker's exporter disappears
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", cluster="eu"}
        values: 1 stale
      - series: dlx_up{job="dlx", instance="b", cluster="us"}
        values: 1+0x20
    alert_rule_test:
      - {eval_time: 5m, alertname: DLXExporterDown, exp_alerts: []}
      - eval_time: 6m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, cluster: eu}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

  - name: the only exporter disappears
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a"}
        values: 1 stale
    alert_rule_test:
      - eval_time: 6m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx
              description: ''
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
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

  - name: a replaced pod is quiet
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", pod="a", node="n1", pod_template_hash="h1"}
        values: 1 stale
      - series: dlx_up{job="dlx", instance="b", pod="b", node="n2", pod_template_hash="h2"}
        values: _x3 1+0x20
    alert_rule_test:
      - {eval_time: 20m, alertname: DLXExporterDown, exp_alerts: []}

# Thresholds, owners and severities from the configuration, labels that the rules do not know, and several clusters.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: a threshold is the most that stays quiet, also while the broker is down
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x20 0 1+0x18
      - series: dlx_alert_threshold{job="dlx", instance="a", vhost="/", queue="dlq", team="platform", alert="exhausted"}
        values: 20+0x20 stale 20+0x18
      - series: dlx_alert_threshold{job="dlx", instance="a", vhost="/", queue="dlq", team="platform", alert="arrived"}
        values: 50+0x20 stale 50+0x18
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", team="shop", source_queue="work"}
        values: 0+0x9 3+0x9 23 stale 23+0x7 63+0x9
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", team="shop", source_queue="work", reason="rejected"}
        values: 0+0x9 3+0x9 23 stale 23+0x7 63+0x9
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 21m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 22m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 30m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work, team: shop}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost / (rejected)
              description: About 40 in the last 5 minutes.
              since: 1970-01-01 00:30:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 10m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 21m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 30m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: max_age replaces the day
    interval: 1m
    input_series:
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", team="shop", role="dead_letter"}
        values: 1+0x30
      - series: dlx_sample_oldest_death_timestamp_seconds{job="dlx", instance="a", vhost="/", queue="dlq", team="shop"}
        values: -3600+0x30
      - series: dlx_alert_threshold{job="dlx", instance="a", vhost="/", queue="dlq", team="shop", alert="max_age_seconds"}
        values: 3000+0x30
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="archive", role="dead_letter"}
        values: 1+0x30
      - series: dlx_sample_oldest_death_timestamp_seconds{job="dlx", instance="a", vhost="/", queue="archive"}
        values: -90000+0x30
      - series: dlx_alert_threshold{job="dlx", instance="a", vhost="/", queue="archive", alert="max_age_seconds"}
        values: 604800+0x30
    alert_rule_test:
      - eval_time: 15m
        alertname: DLXDeadLettersOld
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, team: shop}
            exp_annotations:
              summary: dlq in vhost / holds a message that died at least 1h 15m 0s ago
              description: ''
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersold

  - name: a severity label replaces the rule's
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", severity="info", source_queue="work"}
        values: 0+0x9 1
      - series: dlx_route_problem{job="dlx", instance="a", vhost="/", queue="work", problem="no_binding", severity="loss", alert_severity="info"}
        values: 1+0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: info, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - eval_time: 10m
        alertname: DLXDeadLettersLost
        exp_alerts:
          - exp_labels: {severity: info, job: dlx, vhost: /, queue: work, problem: no_binding}
            exp_annotations:
              summary: The broker would drop dead letters from work in vhost / (no_binding)
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadletterslost

  - name: a label that changes, and changes back, fires nothing
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", team="old", source_queue="work"}
        values: 7+0x9 stale _x19 9+0x9
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", team="new", source_queue="work"}
        values: _x10 7+0x6 9+0x12 stale
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", team="old", source_queue="work", reason="rejected"}
        values: 7+0x9 stale
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", team="new", source_queue="work", reason="rejected"}
        values: _x10 7+0x30
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", team="old", role="dead_letter"}
        values: 7+0x9 stale
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", team="new", role="dead_letter"}
        values: _x10 7+0x30
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 11m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 14m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 15m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 16m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 17m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work, team: new}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 2 in the last 5 minutes.
              since: 1970-01-01 00:17:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 30m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 31m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 35m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 10m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 11m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 15m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 16m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: a steady rate is no surge under a new label
    interval: 1m
    input_series:
      - series: dlx_queue_info{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter", type="classic"}
        values: 1+0x130
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", team="old", source_queue="work", reason="rejected"}
        values: 0+600x89 stale
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", team="new", source_queue="work", reason="rejected"}
        values: _x90 54000+600x40
    alert_rule_test:
      - {eval_time: 97m, alertname: DLXDeadLetterSurge, exp_alerts: []}
      - {eval_time: 100m, alertname: DLXDeadLetterSurge, exp_alerts: []}
      - {eval_time: 106m, alertname: DLXDeadLetterSurge, exp_alerts: []}
      - {eval_time: 111m, alertname: DLXDeadLetterSurge, exp_alerts: []}
      - {eval_time: 113m, alertname: DLXDeadLetterSurge, exp_alerts: []}
      - {eval_time: 120m, alertname: DLXDeadLetterSurge, exp_alerts: []}

  - name: a label on some metrics only disables no clause
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", team="shop", source_queue="work"}
        values: _x10 1+0x10
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", team="shop", role="dead_letter"}
        values: 90+0x20
      - series: dlx_queue_max_messages{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter"}
        values: 100+0x20
      - series: dlx_sample_messages{job="dlx", instance="a", vhost="/", queue="dlq", team="mail", source_queue="mail", reason="expired"}
        values: 90+0x20
      - series: dlx_queue_blind{job="dlx", instance="a", vhost="/", queue="dlq", tier="1", status="expires"}
        values: 1+0x20
    alert_rule_test:
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work, team: shop}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - eval_time: 10m
        alertname: DLXQueueNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, team: shop}
            exp_annotations:
              summary: 'dlq in vhost / is at 90% of its length limit'
              description: 'Commonest cause: expired, from mail'
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearlimit
      - eval_time: 15m
        alertname: DLXQueueBlind
        exp_alerts:
          - exp_labels: {severity: info, job: dlx, vhost: /, queue: dlq, tier: "1", status: expires}
            exp_annotations:
              summary: 'The causes of dead letters in dlq in vhost / are unknown (not read: expires)'
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueueblind

  - name: two clusters under one job share no threshold, reason or cause, whatever label tells them apart
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", site="eu"}
        values: 1+0x10
      - series: dlx_up{job="dlx", instance="b", site="us"}
        values: 1+0x10
      - series: dlx_alert_threshold{job="dlx", instance="b", site="us", vhost="/", queue="dlq", alert="exhausted"}
        values: 20+0x10
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", site="eu", vhost="/", queue="dlq", source_queue="work"}
        values: 0+0x9 3
      - series: dlx_retries_exhausted_total{job="dlx", instance="b", site="us", vhost="/", queue="dlq", source_queue="work"}
        values: 0+0x9 3
      - series: dlx_dead_letters_total{job="dlx", instance="a", site="eu", vhost="/", queue="dlq", source_queue="work", reason="rejected"}
        values: 0+0x9 3
      - series: dlx_dead_letters_total{job="dlx", instance="b", site="us", vhost="/", queue="dlq", source_queue="work", reason="delivery_limit"}
        values: 0+0x9 3
      - series: dlx_queue_messages{job="dlx", instance="a", site="eu", vhost="/", queue="dlq", role="dead_letter"}
        values: 90+0x10
      - series: dlx_queue_messages{job="dlx", instance="b", site="us", vhost="/", queue="dlq", role="dead_letter"}
        values: 900+0x10
      - series: dlx_queue_max_messages{job="dlx", instance="a", site="eu", vhost="/", queue="dlq", role="dead_letter"}
        values: 100+0x10
      - series: dlx_queue_max_messages{job="dlx", instance="b", site="us", vhost="/", queue="dlq", role="dead_letter"}
        values: 9000+0x10
      - series: dlx_sample_messages{job="dlx", instance="a", site="eu", vhost="/", queue="dlq", source_queue="work", reason="rejected"}
        values: 90+0x10
      - series: dlx_sample_messages{job="dlx", instance="b", site="us", vhost="/", queue="dlq", source_queue="mail", reason="expired"}
        values: 900+0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work, site: eu}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost / (rejected)
              description: About 3 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - eval_time: 10m
        alertname: DLXQueueNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, site: eu}
            exp_annotations:
              summary: 'dlq in vhost / is at 90% of its length limit'
              description: 'Commonest cause: rejected, from work'
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxqueuenearlimit

  - name: of exporters split by vhost, one that dies, one that cannot poll and one that hangs are noticed
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x20
      - series: dlx_poll_last_success_timestamp_seconds{job="dlx", instance="a"}
        values: 0+60x20
      - series: dlx_vhost_visible{job="dlx", instance="a", vhost="fine"}
        values: 1+0x20
      - series: dlx_up{job="dlx", instance="b"}
        values: 1 1 stale
      - series: dlx_vhost_visible{job="dlx", instance="b", vhost="dead"}
        values: 1 1 stale
      - series: dlx_up{job="dlx", instance="c"}
        values: 1 1 0+0x18
      - series: dlx_vhost_visible{job="dlx", instance="c", vhost="refused"}
        values: 1 1 stale
      - series: dlx_up{job="dlx", instance="d"}
        values: 1+0x20
      - series: dlx_poll_last_success_timestamp_seconds{job="dlx", instance="d"}
        values: 0+0x20
      - series: dlx_vhost_visible{job="dlx", instance="d", vhost="hung"}
        values: 1+0x20
    alert_rule_test:
      - eval_time: 20m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: dead}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx for vhost dead
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown
      - eval_time: 20m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: refused}
            exp_annotations:
              summary: The exporter of job dlx for vhost refused cannot poll RabbitMQ
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - eval_time: 20m
        alertname: DLXExporterStale
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: hung}
            exp_annotations:
              summary: The exporter of job dlx for vhost hung serves figures that are 20m 0s old
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterstale

  - name: a deleted vhost and a replaced pod are quiet, and a whole job gives one alert
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x4 stale
      - series: dlx_vhost_visible{job="dlx", instance="a", vhost="/"}
        values: 1+0x4 stale
      - series: dlx_vhost_visible{job="dlx", instance="a", vhost="deleted"}
        values: 1 1 stale
      - series: dlx_up{job="dlx", instance="b"}
        values: _x6 1+0x13 0+0x9 stale
      - series: dlx_vhost_visible{job="dlx", instance="b", vhost="/"}
        values: _x6 1+0x13 stale
    alert_rule_test:
      - {eval_time: 19m, alertname: DLXExporterDown, exp_alerts: []}
      - {eval_time: 29m, alertname: DLXExporterDown, exp_alerts: []}
      - eval_time: 29m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx cannot poll RabbitMQ
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable
      - eval_time: 40m
        alertname: DLXExporterDown
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: Prometheus gets no metrics from the exporter of job dlx
              description: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxexporterdown

# DLXRetriesExhausted, through restarts, outages and new series. Time 0 is the first scrape.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: the first message fires at once, names its reason and resolves
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 0+0x9 1+0x10
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work", reason="rejected"}
        values: 0+0x9 1+0x10
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work", reason="expired"}
        values: 7+0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost / (rejected)
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 16m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: a source never seen before fires
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: _x10 1+0x10
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work", reason="delivery_limit"}
        values: _x10 1+0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost / (delivery_limit)
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 16m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: an unknown source and an odd queue name
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="a\"b\\c"}
        values: 0+0x9 1
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="a\"b\\c", reason="application"}
        values: 0+0x9 1
    alert_rule_test:
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: 'a"b\c'}
            exp_annotations:
              summary: Count-maxed messages from an unknown source exhausted their retries and reached a"b\c in vhost / (application)
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

  - name: a new exporter fires for a message counted before its first scrape
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: 0+0x10
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 1+0x10
    alert_rule_test:
      - eval_time: 0m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:00:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 6m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: a restart is quiet
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 stale 650+0x10
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x9 stale 1+0x10
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4+0x9 stale 0+0x10
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="gone"}
        values: 2+0x9 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 11m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 12m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 16m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 20m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: a message just after a restart fires, though the counter reads as before
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 590+0x10
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 1+0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

  - name: counters that come back from a broker outage are quiet
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x9 0+0x9 1+0x10
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4+0x9 stale _x9 4+0x10
    alert_rule_test:
      - {eval_time: 20m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 21m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 24m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 25m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 26m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: a message counted during a gap in the scrapes fires
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x9 stale _x9 1+0x10
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4+0x9 stale _x9 6+0x10
    alert_rule_test:
      - eval_time: 20m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 2 in the last 5 minutes.
              since: 1970-01-01 00:20:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 26m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: a new Prometheus that meets an old exporter is quiet
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4+0x10
    alert_rule_test:
      - {eval_time: 0m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 1m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 5m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 6m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: a new Prometheus fires for a message in its first minutes
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4 4 4 5
    alert_rule_test:
      - eval_time: 3m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:03:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

  - name: two replicas give one alert, and two brokers two
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", cluster="eu", pod="a"}
        values: 1+0x6
      - series: dlx_up{job="dlx", instance="b", cluster="eu", pod="b"}
        values: 1+0x6
      - series: dlx_up{job="dlx", instance="c", cluster="us", pod="c"}
        values: 1+0x6
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", cluster="eu", vhost="/", queue="dlq", pod="a", source_queue="work"}
        values: 0 0 0 0 0 0 1
      - series: dlx_retries_exhausted_total{job="dlx", instance="b", cluster="eu", vhost="/", queue="dlq", pod="b", source_queue="work"}
        values: 0 0 0 0 0 0 1
      - series: dlx_retries_exhausted_total{job="dlx", instance="c", cluster="us", vhost="/", queue="dlq", pod="c", source_queue="work"}
        values: 0 0 0 0 0 0 1
    alert_rule_test:
      - eval_time: 6m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, cluster: eu, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:06:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
          - exp_labels: {severity: critical, job: dlx, cluster: us, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 1 in the last 5 minutes.
              since: 1970-01-01 00:06:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

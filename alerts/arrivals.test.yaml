# DLXDeadLettersArrived, and what the recording rules make of new series, restarts and gaps.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: arrivals fire with their source and reason, or without
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work", reason="rejected"}
        values: 0+0x9 10+0x10
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x9 3+0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, source_queue: work, reason: rejected}
            exp_annotations:
              summary: Dead letters from work reached dlq in vhost / (rejected)
              description: About 10 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 3 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - {eval_time: 16m, alertname: DLXDeadLettersArrived, exp_alerts: []}
    promql_expr_test:
      - eval_time: 14m
        expr: sum(dlx:dead_letters:increase5m)
        exp_samples:
          - {labels: '{}', value: 13}
      - eval_time: 16m
        expr: sum(dlx:dead_letters:increase5m)
        exp_samples:
          - {labels: '{}', value: 0}

  - name: a queue declared at its first fault fires, and again when it is deleted and comes back with as many
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: _x10 10+0x9 stale _x9 10+0x9
    alert_rule_test:
      - eval_time: 10m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 10 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - {eval_time: 16m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 29m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - eval_time: 30m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 10 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived

  - name: a series born during a gap in the scrapes fires
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 stale _x9 -3600+0x9
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x9 stale _x9 1+0x9
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: _x20 2+0x9
    alert_rule_test:
      - eval_time: 20m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 2 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - {eval_time: 26m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: an alert outlasts a broker outage
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x20
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x10 0+0x9
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x9 2 stale
    alert_rule_test:
      - eval_time: 13m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 2 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived

  - name: an old backlog is quiet at the first start and at a restart
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: 0+0x9 590+0x20
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x30
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter"}
        values: 500+0x30
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x30
    alert_rule_test:
      - {eval_time: 0m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 1m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 5m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 10m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 11m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 15m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: messages that came during a restart fire, though no scrape was missed
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 590+0x20
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x30
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter"}
        values: 500+0x9 540+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x30
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 40 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - eval_time: 14m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 40 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - {eval_time: 16m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: what is counted after a restart does not hide what came during it
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 590+0x20
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x30
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter"}
        values: 500+0x9 540 579+0x19
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x10 39+0x19
    promql_expr_test:
      - expr: sum(dlx:dead_letters:increase5m)
        eval_time: 12m
        exp_samples: [{labels: '{}', value: 40}]

  - name: messages that came while a pod was being replaced fire
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a", pod="a", node="n1"}
        values: -3600+0x9 stale
      - series: dlx_up{job="dlx", instance="a", pod="a", node="n1"}
        values: 1+0x9 stale
      - series: dlx_queue_messages{job="dlx", instance="a", pod="a", node="n1", vhost="/", queue="dlq", role="dead_letter"}
        values: 500+0x9 stale
      - series: process_start_time_seconds{job="dlx", instance="b", pod="b", node="n2"}
        values: _x90 5390+0x9
      - series: dlx_up{job="dlx", instance="b", pod="b", node="n2"}
        values: _x90 1+0x9
      - series: dlx_queue_messages{job="dlx", instance="b", pod="b", node="n2", vhost="/", queue="dlq", role="dead_letter"}
        values: _x90 540+0x9
    alert_rule_test:
      - eval_time: 90m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 40 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - {eval_time: 96m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: a rolling update has no gap to fire for
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x10 stale
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x10 stale
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter"}
        values: 0+1x10 stale
      - series: process_start_time_seconds{job="dlx", instance="b"}
        values: _x10 590+0x9
      - series: dlx_up{job="dlx", instance="b"}
        values: _x10 1+0x9
      - series: dlx_queue_messages{job="dlx", instance="b", vhost="/", queue="dlq", role="dead_letter"}
        values: _x10 10+1x9
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 11m, alertname: DLXDeadLettersArrived, exp_alerts: []}
      - {eval_time: 12m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: what a tap held during a restart fires once, with its cause
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 590+0x20
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x30
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="dlq", role="dead_letter"}
        values: 4+0x9 44+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work", reason="rejected"}
        values: 4+0x9 40+0x20
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4+0x9 40+0x20
    alert_rule_test:
      - eval_time: 10m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, source_queue: work, reason: rejected}
            exp_annotations:
              summary: Dead letters from work reached dlq in vhost / (rejected)
              description: About 40 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost / (rejected)
              description: About 40 in the last 5 minutes.
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 16m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - {eval_time: 16m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: and so it does when the new process waits long for its broker
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x9 590+0x30
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x9 0+0x9 1+0x10
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work"}
        values: 4+0x9 stale _x9 4+0x10
    alert_rule_test:
      - eval_time: 20m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx, vhost: /, queue: dlq, source_queue: work}
            exp_annotations:
              summary: Count-maxed messages from work exhausted their retries and reached dlq in vhost /
              description: About 4 in the last 5 minutes.
              since: 1970-01-01 00:20:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 26m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: retries in a tapped delay queue are no dead letters
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_queue_info{job="dlx", instance="a", vhost="/", queue="dlq", role="delay", type="classic"}
        values: 1+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="work", reason="rejected"}
        values: 0+5x20
    alert_rule_test:
      - {eval_time: 10m, alertname: DLXDeadLettersArrived, exp_alerts: []}

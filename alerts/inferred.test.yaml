# The alerts on what is inferred. Time 0 is the first scrape.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: an inferred death pages its owner at once, with the evidence, and resolves
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", team="billing"}
        values: _x10 12+0x20
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="other", reason="rejected"}
        values: _x10 5+5x20
      - series: dlx_estimate_evidence{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", estimate="inferred", figure="counted"}
        values: _x10 12+0x20
      - series: dlx_estimate_evidence{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", estimate="inferred", figure="left"}
        values: _x10 12+0x20
      - series: dlx_estimate_evidence{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", estimate="inferred", figure="redelivered"}
        values: _x10 240+0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx, vhost: /, queue: dlq, source_queue: pay, team: billing}
            exp_annotations:
              summary: 'Inferred: count-maxed messages from pay exhausted their retries and reached dlq in vhost /'
              description: 'About 12 in the last 5 minutes. Evidence: the broker counted 12; 12 left the source unacknowledged; it redelivered 240'
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 16m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: one that names no queue pages too
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", reason="delivery_limit"}
        values: _x10 3+0x20
    alert_rule_test:
      - eval_time: 11m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx}
            exp_annotations:
              summary: 'Inferred: count-maxed messages from an unknown source exhausted their retries'
              description: 'About 3 in the last 5 minutes.'
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

  - name: a new Prometheus does not page for an old estimate, but does for its rise
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit"}
        values: 40+0x2 42+0x20
    alert_rule_test:
      - {eval_time: 2m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 3m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx, vhost: /, queue: dlq, source_queue: pay}
            exp_annotations:
              summary: 'Inferred: count-maxed messages from pay exhausted their retries and reached dlq in vhost /'
              description: 'About 2 in the last 5 minutes.'
              since: 1970-01-01 00:03:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 9m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: an estimate that is born just after the first scrape pages
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit"}
        values: _x2 7+0x20
    alert_rule_test:
      - eval_time: 2m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx, vhost: /, queue: dlq, source_queue: pay}
            exp_annotations:
              summary: 'Inferred: count-maxed messages from pay exhausted their retries and reached dlq in vhost /'
              description: 'About 7 in the last 5 minutes.'
              since: 1970-01-01 00:02:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted
      - {eval_time: 8m, alertname: DLXRetriesExhausted, exp_alerts: []}

  - name: the threshold of the dead-letter queue holds
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit"}
        values: _x10 5+0x9 11+0x9
      - series: dlx_alert_threshold{job="dlx", instance="a", vhost="/", queue="dlq", alert="exhausted"}
        values: 5+0x40
    alert_rule_test:
      - {eval_time: 11m, alertname: DLXRetriesExhausted, exp_alerts: []}
      - eval_time: 21m
        alertname: DLXRetriesExhausted
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx, vhost: /, queue: dlq, source_queue: pay}
            exp_annotations:
              summary: 'Inferred: count-maxed messages from pay exhausted their retries and reached dlq in vhost /'
              description: 'About 6 in the last 5 minutes.'
              since: 1970-01-01 00:20:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxretriesexhausted

  - name: lost messages page, with their queue and number
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_lost_messages_total{job="dlx", instance="a", vhost="/", queue="typo", reason="rejected"}
        values: _x10 380+0x20
      - series: dlx_estimate_evidence{job="dlx", instance="a", vhost="/", queue="typo", reason="rejected", estimate="lost", figure="left"}
        values: _x10 380+0x20
    alert_rule_test:
      - {eval_time: 9m, alertname: DLXMessagesLost, exp_alerts: []}
      - eval_time: 10m
        alertname: DLXMessagesLost
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx, vhost: /, queue: typo, reason: rejected}
            exp_annotations:
              summary: 'Inferred: messages died in typo in vhost / and reached no other (rejected)'
              description: 'About 380 in the last 5 minutes. Evidence: 380 left the source unacknowledged'
              since: 1970-01-01 00:10:00 +0000 UTC
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxmessageslost
      - {eval_time: 16m, alertname: DLXMessagesLost, exp_alerts: []}

  - name: inferred arrivals alert only where the queue shows none
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a"}
        values: -3600+0x40
      - series: dlx_up{job="dlx", instance="a"}
        values: 1+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="drained", source_queue="pay", reason="rejected"}
        values: _x10 3+0x20
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit"}
        values: _x10 3+0x20
      - series: dlx_dead_letters_total{job="dlx", instance="a", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x9 3+0x20
      - series: dlx_alert_threshold{job="dlx", instance="a", vhost="/", queue="dlq", alert="arrived"}
        values: 2+0x40
    alert_rule_test:
      - eval_time: 12m
        alertname: DLXDeadLettersArrived
        exp_alerts:
          - exp_labels: {severity: warning, evidence: inferred, job: dlx, vhost: /, queue: drained, source_queue: pay, reason: rejected}
            exp_annotations:
              summary: 'Inferred: dead letters from pay reached drained in vhost / (rejected)'
              description: 'About 3 in the last 5 minutes.'
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: dlq, reason: unknown}
            exp_annotations:
              summary: Dead letters reached dlq in vhost / (reason unknown)
              description: About 3 in the last 5 minutes.
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersarrived
      - {eval_time: 17m, alertname: DLXDeadLettersArrived, exp_alerts: []}

  - name: a requeue loop has to last
    interval: 1m
    input_series:
      - series: dlx_requeue_loop{job="dlx", instance="a", vhost="/", queue="work"}
        values: 1+0x2 stale _x6 1+0x10
    alert_rule_test:
      - {eval_time: 7m, alertname: DLXRequeueLoop, exp_alerts: []}
      - eval_time: 16m
        alertname: DLXRequeueLoop
        exp_alerts:
          - exp_labels: {severity: warning, evidence: inferred, job: dlx, vhost: /, queue: work}
            exp_annotations:
              summary: 'Inferred: work in vhost / delivers the same messages again and again, and they never leave'
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxrequeueloop

  - name: a delayed retry that releases nothing has stalled
    interval: 1m
    input_series:
      - series: dlx_queue_delayed_messages{job="dlx", instance="a", vhost="/", queue="stuck"}
        values: 5+0x80
      - series: dlx_queue_delayed_messages{job="dlx", instance="a", vhost="/", queue="busy"}
        values: 5+1x39 5+1x40
    alert_rule_test:
      - {eval_time: 70m, alertname: DLXDelayQueueStalled, exp_alerts: []}
      - eval_time: 76m
        alertname: DLXDelayQueueStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: stuck}
            exp_annotations:
              summary: 'stuck in vhost / has 5 messages waiting for a retry, and is not seen to release any'
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdelayqueuestalled

  - name: an unread queue has held its oldest message since it last fell
    interval: 1m
    input_series:
      - series: dlx_queue_last_drain_timestamp_seconds{job="dlx", instance="a", vhost="/", queue="unread", role="dead_letter"}
        values: -171840+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="unread", role="dead_letter"}
        values: 9+0x20
      - series: dlx_queue_last_drain_timestamp_seconds{job="dlx", instance="a", vhost="/", queue="consumed", role="dead_letter"}
        values: -171840+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="consumed", role="dead_letter"}
        values: 9+0x20
      - series: dlx_queue_last_drain_timestamp_seconds{job="dlx", instance="a", vhost="/", queue="expiring", role="dead_letter"}
        values: -171840+0x20
      - series: dlx_queue_messages{job="dlx", instance="a", vhost="/", queue="expiring", role="dead_letter"}
        values: 9+0x20
      - series: dlx_queue_consumers{job="dlx", instance="a", vhost="/", queue="consumed", role="dead_letter"}
        values: 1+0x20
      - series: dlx_queue_ttl_seconds{job="dlx", instance="a", vhost="/", queue="expiring", role="dead_letter"}
        values: 60+0x20
    alert_rule_test:
      - eval_time: 16m
        alertname: DLXDeadLettersOld
        exp_alerts:
          - exp_labels: {severity: warning, job: dlx, vhost: /, queue: unread}
            exp_annotations:
              summary: 'unread in vhost / holds a message that died at least 2d 0h 0m 0s ago'
              description: ''
              page_url: ''
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxdeadlettersold

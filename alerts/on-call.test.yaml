# What an SRE on call sees. Time 0 is the first scrape.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: a quiet first day has no page, and a ticket only for the broken route
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a", pod="a", node="na"}
        values: 0+0x1430
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x1430
      - series: dlx_route_problem{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="unused", problem="no_binding", severity="loss"}
        values: 1+0x1430
      - series: dlx_queue_messages{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", role="dead_letter"}
        values: 7+0x1430
      - series: dlx_queue_blind{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", status="delivery_limit"}
        values: 1+0x1430
      - series: dlx_queue_last_drain_timestamp_seconds{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", role="dead_letter"}
        values: 1+0x1430
      - series: dlx_dead_letters_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", reason="unknown"}
        values: 0+0x1430
    promql_expr_test:
      - eval_time: 1430m
        expr: count by (alertname, severity, team, queue) (max_over_time(ALERTS{alertstate="firing"}[1d]))
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXQueueBlind", severity="info", queue="dlq"}', value: 1}
    alert_rule_test:
      - {eval_time: 14m, alertname: DLXQueueBlind, exp_alerts: []}

  - name: a burst pages its own team under a steady trickle
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x40
      - series: dlx_dead_letters_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", reason="unknown"}
        values: 10+10x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="quotes", reason="expired", team="orders"}
        values: 10+10x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", team="billing"}
        values: _x30 350+0x10
    promql_expr_test:
      - eval_time: 29m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersArrived", severity="warning", queue="dlq"}', value: 1}
      - eval_time: 30m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersArrived", severity="warning", queue="dlq"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}

  - name: alerts hold through failed polls, and one page says when that has lasted
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x19 0 0 1+0x7 0+0x10
      - series: dlx_broker_info{job="dlx", instance="a", pod="a", node="na", management_url="http://rabbitmq:15672"}
        values: 1+0x40
      - series: dlx_route_problem{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="unused", problem="no_binding", severity="loss"}
        values: 1+0x19 stale _ 1+0x7 stale
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="pay", team="billing"}
        values: 0+0x18 3 stale _ 3+0x7 stale
    promql_expr_test:
      - eval_time: 20m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 21m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 22m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 23m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 34m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
      - eval_time: 35m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXBrokerUnreachable", severity="critical"}', value: 1}
    alert_rule_test:
      - eval_time: 35m
        alertname: DLXBrokerUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, job: dlx}
            exp_annotations:
              summary: The exporter of job dlx cannot poll RabbitMQ
              description: 'Nobody is told of the dead letters of http://rabbitmq:15672. '
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxbrokerunreachable

  - name: alerts hold through a rollout to another node, and the new pod pages only for what is new
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a", pod="a", node="na"}
        values: -200000+0x29 stale
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x29 stale
      - series: dlx_route_problem{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="unused", problem="no_binding", severity="loss"}
        values: 1+0x29 stale
      - series: dlx_queue_messages{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", role="dead_letter"}
        values: 9+0x29 stale
      - series: dlx_queue_last_drain_timestamp_seconds{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", role="dead_letter"}
        values: -100000+0x29 stale
      - series: process_start_time_seconds{job="dlx", instance="b", pod="b", node="nb"}
        values: _x31 1850+0x40
      - series: dlx_up{job="dlx", instance="b", pod="b", node="nb"}
        values: _x31 1+0x40
      - series: dlx_route_problem{job="dlx", instance="b", pod="b", node="nb", vhost="/", queue="unused", problem="no_binding", severity="loss"}
        values: _x31 1+0x40
      - series: dlx_queue_messages{job="dlx", instance="b", pod="b", node="nb", vhost="/", queue="dlq", role="dead_letter"}
        values: _x31 9+0x40
      - series: dlx_queue_last_drain_timestamp_seconds{job="dlx", instance="b", pod="b", node="nb", vhost="/", queue="dlq", role="dead_letter"}
        values: _x31 1851+0x40
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", team="billing"}
        values: _x28 7 7 stale
      - series: dlx_inferred_dead_letters_total{job="dlx", instance="b", pod="b", node="nb", vhost="/", queue="dlq", source_queue="pay", reason="delivery_limit", team="billing"}
        values: _x55 7+0x10
    promql_expr_test:
      - eval_time: 29m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXDeadLettersOld", severity="warning", queue="dlq"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 30m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXDeadLettersOld", severity="warning", queue="dlq"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 32m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXDeadLettersOld", severity="warning", queue="dlq"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}
      - eval_time: 34m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXDeadLettersOld", severity="warning", queue="dlq"}', value: 1}
      - eval_time: 54m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXDeadLettersOld", severity="warning", queue="dlq"}', value: 1}
      - eval_time: 55m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXDeadLettersLost", severity="warning", queue="unused"}', value: 1}
          - {labels: '{alertname="DLXDeadLettersOld", severity="warning", queue="dlq"}', value: 1}
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="billing"}', value: 1}

  - name: as many again after a restart page again
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="dlx", instance="a", pod="a", node="na"}
        values: -9000+0x14 890+0x30
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x45
      - series: dlx_lost_messages_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="typo", reason="rejected"}
        values: _x5 7+0x9 stale _x19 7+0x10
    promql_expr_test:
      - eval_time: 34m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 35m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXMessagesLost", severity="critical", queue="typo"}', value: 1}

  - name: a source's threshold beats its queue's, upwards and downwards
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x20
      - series: dlx_alert_threshold{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", alert="exhausted"}
        values: 10+0x20
      - series: dlx_source_alert_threshold{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="lax", team="lax", alert="exhausted"}
        values: _x5 50+0x15
      - series: dlx_source_alert_threshold{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="strict", team="strict", alert="exhausted"}
        values: _x5 0+0x15
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="lax", team="lax"}
        values: 0+0x4 50+0x9 101+0x5
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="strict", team="strict"}
        values: 0+0x4 1+0x15
      - series: dlx_retries_exhausted_total{job="dlx", instance="a", pod="a", node="na", vhost="/", queue="dlq", source_queue="plain", team="plain"}
        values: 0+0x4 10+0x15
    promql_expr_test:
      - eval_time: 6m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="strict"}', value: 1}
      - eval_time: 15m
        expr: count by (alertname, severity, team, queue) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="DLXRetriesExhausted", severity="critical", queue="dlq", team="lax"}', value: 1}

  - name: a page links to its queue on the exporter that watches it, and says since when
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x20
      - series: dlx_web_info{job="dlx", instance="a", pod="a", node="na", external_url="https://dlx.example.org/shop"}
        values: 1+0x20
      - series: dlx_vhost_visible{job="dlx", instance="a", pod="a", node="na", vhost="a+b/(c"}
        values: 1+0x20
      - series: dlx_web_info{job="dlx", instance="b", pod="b", node="nb", external_url="https://dlx.example.org/other"}
        values: 1+0x20
      - series: dlx_vhost_visible{job="dlx", instance="b", pod="b", node="nb", vhost="other"}
        values: 1+0x20
      - series: dlx_lost_messages_total{job="dlx", instance="a", pod="a", node="na", vhost="a+b/(c", queue="x&y z", reason="rejected"}
        values: _x5 1+1x15
    alert_rule_test:
      - eval_time: 7m
        alertname: DLXMessagesLost
        exp_alerts:
          - exp_labels: {severity: critical, evidence: inferred, job: dlx, vhost: 'a+b/(c', queue: 'x&y z', reason: rejected}
            exp_annotations:
              summary: 'Inferred: messages died in x&y z in vhost a+b/(c and reached no other (rejected)'
              description: About 3 in the last 5 minutes.
              since: 1970-01-01 00:05:00 +0000 UTC
              page_url: https://dlx.example.org/shop/queue?vhost=a%2Bb%2F%28c&name=x%26y+z
              runbook_url: https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md#dlxmessageslost

  - name: other targets get no series
    interval: 1m
    input_series:
      - series: dlx_up{job="dlx", instance="a", pod="a", node="na"}
        values: 1+0x2
      - series: process_start_time_seconds{job="dlx", instance="a", pod="a", node="na"}
        values: 5+0x2
      - series: process_start_time_seconds{job="node", instance="x"}
        values: 5+0x2
    promql_expr_test:
      - eval_time: 2m
        expr: '{__name__=~".*:.*", job="node"}'
        exp_samples: []

# The two recorded series that users build on. Each job is one situation, and its events fall in minutes 10 to 12.
rule_files: [dlx-exporter.rules.yaml]
evaluation_interval: 1m
tests:
  - name: what counts, and what does not
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="first event", instance="a"}', values: 1+0x20}
      - {series: 'dlx_dead_letters_total{job="first event", instance="a", queue="dlq", reason="rejected"}', values: _x10 1 3+0x9}

      - {series: 'process_start_time_seconds{job="new exporter", instance="a"}', values: _x10 590+0x10}
      - {series: 'dlx_dead_letters_total{job="new exporter", instance="a", queue="dlq", reason="rejected"}', values: _x10 2+0x10}

      - {series: 'dlx_up{job="new Prometheus", instance="a"}', values: _x10 1+0x10}
      - {series: 'process_start_time_seconds{job="new Prometheus", instance="a"}', values: _x10 -9000+0x10}
      - {series: 'dlx_dead_letters_total{job="new Prometheus", instance="a", queue="dlq", reason="rejected"}', values: _x10 900 901+0x9}

      - {series: 'dlx_up{job="failed polls", instance="a"}', values: 1+0x2 0+0x6 1+0x10}
      - {series: 'dlx_queue_info{job="failed polls", instance="a", queue="dlq"}', values: 1+0x2 stale _x6 1+0x10}
      - {series: 'dlx_dead_letters_total{job="failed polls", instance="a", queue="dlq", reason="rejected"}', values: 50+0x2 stale _x6 54+0x10}

      - {series: 'dlx_up{job="new label", instance="a"}', values: 1+0x20}
      - {series: 'dlx_queue_info{job="new label", instance="a", queue="dlq"}', values: 1+0x20}
      - {series: 'dlx_dead_letters_total{job="new label", instance="a", queue="dlq", reason="rejected", team="old"}', values: 50+0x9 stale}
      - {series: 'dlx_dead_letters_total{job="new label", instance="a", queue="dlq", reason="rejected", team="new"}', values: _x10 50 51+0x9}

      - {series: 'process_start_time_seconds{job="as many after a restart", instance="a"}', values: -9000+0x10 650+0x9}
      - {series: 'dlx_poll_last_success_timestamp_seconds{job="as many after a restart", instance="a"}', values: 0+60x20}
      - {series: 'dlx_dead_letters_total{job="as many after a restart", instance="a", queue="dlq", reason="rejected"}', values: 0+0x9 5+0x10}

      - {series: 'dlx_up{job="as many some time later", instance="a"}', values: 1+0x20}
      - {series: 'dlx_queue_info{job="as many some time later", instance="a", queue="dlq"}', values: 1+0x20}
      - {series: 'dlx_dead_letters_total{job="as many some time later", instance="a", queue="dlq", reason="rejected"}', values: 5+0x2 stale _x6 5+0x10}

      - {series: 'dlx_up{job="one replica dies", instance="a"}', values: 1+0x10 stale}
      - {series: 'dlx_dead_letters_total{job="one replica dies", instance="a", queue="dlq", reason="rejected"}', values: 0+0x9 6 stale}
      - {series: 'dlx_dead_letters_total{job="one replica dies", instance="b", queue="dlq", reason="rejected"}', values: 30+0x10 36 38+0x8}
    promql_expr_test:
      - eval_time: 14m
        expr: sum by (job) (dlx:dead_letters:increase5m)
        exp_samples:
          - {labels: '{job="first event"}', value: 3}
          - {labels: '{job="new exporter"}', value: 2}
          - {labels: '{job="new Prometheus"}', value: 1}
          - {labels: '{job="failed polls"}', value: 4}
          - {labels: '{job="new label"}', value: 1}
          - {labels: '{job="as many after a restart"}', value: 10}
          - {labels: '{job="as many some time later"}', value: 5}
          - {labels: '{job="one replica dies"}', value: 8}
      - {eval_time: 20m, expr: 'sum(dlx:dead_letters:increase5m)', exp_samples: [{labels: '{}', value: 0}]}

  - name: the replica that has the tap dies, and the one on standby takes over
    interval: 1m
    input_series:
      - {series: 'dlx_up{job="dlx", instance="b"}', values: 1+0x20}
      - {series: 'dlx_counting_info{job="dlx", instance="a", queue="dlq", method="tap"}', values: 1+0x10 stale}
      - {series: 'dlx_dead_letters_total{job="dlx", instance="a", queue="dlq", site="eu", reason="rejected"}', values: 0+0x9 100 stale}
      - {series: 'dlx_retries_exhausted_total{job="dlx", instance="a", queue="dlq", site="eu"}', values: 0+0x9 10 stale}
      - {series: 'dlx_tap_status{job="dlx", instance="b", queue="dlq", status="standby"}', values: 1+0x10 stale}
      - {series: 'dlx_counting_info{job="dlx", instance="b", queue="dlq", method="tap"}', values: _x11 1+0x9}
      - {series: 'dlx_dead_letters_total{job="dlx", instance="b", queue="dlq", site="eu", reason="unknown"}', values: 0+0x9 100+0x10}
      - {series: 'dlx_dead_letters_total{job="dlx", instance="b", queue="dlq", site="eu", reason="rejected"}', values: _x12 50+0x8}
      - {series: 'dlx_retries_exhausted_total{job="dlx", instance="b", queue="dlq", site="eu"}', values: 0+0x11 5+0x8}
    promql_expr_test:
      - {eval_time: 11m, expr: 'sum(dlx:dead_letters:increase5m)', exp_samples: [{labels: '{}', value: 100}]}
      - {eval_time: 14m, expr: '1 * dlx:dead_letters:increase5m > 0', exp_samples: [{labels: '{job="dlx", queue="dlq", site="eu", reason="rejected"}', value: 150}]}
      - {eval_time: 14m, expr: '1 * dlx:retries_exhausted:increase5m', exp_samples: [{labels: '{job="dlx", queue="dlq", site="eu"}', value: 15}]}

global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files: [dlx-exporter.rules.yaml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ['alertmanager:9093']
scrape_configs:
  - job_name: dlx-exporter
    basic_auth: {username: demo, password: demo}
    static_configs:
      - targets: ['exporter:10359']

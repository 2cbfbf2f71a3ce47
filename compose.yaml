# The demo in containers, with Grafana: docker compose up --build
# Then open http://localhost:10359, and log in as demo with the password demo.
# Not run: this file has only been checked with `docker compose config`.
# Ports are on loopback because the passwords are public and Grafana asks for none.
name: dlx-exporter-demo

services:
  rabbitmq:
    image: rabbitmq:4.2-management
    environment:
      RABBITMQ_DEFAULT_USER: demo
      RABBITMQ_DEFAULT_PASS: demo
    ports: ['127.0.0.1:15672:15672']
    healthcheck:
      # Not rabbitmq-diagnostics: run as root during start-up, it can leave a cookie that the broker cannot read.
      test: [CMD, bash, -c, ': </dev/tcp/127.0.0.1/5672 && : </dev/tcp/127.0.0.1/15672']
      interval: 2s
      retries: 60

  traffic:
    image: golang:1.26
    working_dir: /src
    command:
      - go
      - run
      - ./tools/demo
      - --traffic-only
      - --management-url=http://demo:demo@rabbitmq:15672
      - --amqp-url=amqp://demo:demo@rabbitmq:5672/
    volumes: ['.:/src:ro']
    depends_on:
      rabbitmq: {condition: service_healthy}

  exporter:
    build: .
    # A published port is not local to the container, so it takes a login to see ids: demo, with the password demo.
    command: [--config.file=/etc/dlx-exporter/config.yaml, --web.config.file=/etc/dlx-exporter/web.yaml]
    environment:
      DLX_MANAGEMENT_URL: http://rabbitmq:15672
      DLX_AMQP_URL: amqp://rabbitmq:5672
      DLX_USERNAME: demo
      DLX_PASSWORD: demo
    volumes:
      - ./tools/demo/config.yaml:/etc/dlx-exporter/config.yaml:ro
      - ./tools/demo/web.yaml:/etc/dlx-exporter/web.yaml:ro
    ports: ['127.0.0.1:10359:10359']
    depends_on:
      rabbitmq: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./deploy/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts/dlx-exporter.rules.yaml:/etc/prometheus/dlx-exporter.rules.yaml:ro
    ports: ['127.0.0.1:9090:9090']

  alertmanager:
    image: prom/alertmanager:v0.28.1
    volumes: ['./alerts/alertmanager.example.yaml:/etc/alertmanager/alertmanager.yml:ro']
    ports: ['127.0.0.1:9093:9093']

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dlx-dashboards/overview.json
    volumes:
      - ./deploy/compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/dlx.yaml:ro
      - ./deploy/compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/dlx.yaml:ro
      - ./dashboards:/etc/dlx-dashboards:ro
    ports: ['127.0.0.1:3000:3000']

apiVersion: v2
name: dlx-exporter
description: Prometheus exporter for RabbitMQ dead letters
home: https://github.com/dlx-exporter/dlx-exporter
type: application
version: 0.2.0

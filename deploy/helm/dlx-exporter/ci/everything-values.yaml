# Turns on every option, for scripts/check-deploy.
imagePullSecrets: [{name: registry}]
replicaCount: 2
existingSecret: {name: rabbitmq-user, passwordKey: pass, usernameKey: user, managementURLKey: management, amqpURLKey: amqp, countersURLsKey: counters}
webConfig: {existingSecret: dlx-exporter-web}
config:
  poll_interval: 30s
  sample: {max_messages: 5000, max_bytes: 128MiB}
  tap: {enabled: true}
  queues:
    - {match: 'parking\..*', role: dead_letter, max_deaths: 1}
extraArgs: [--log.format=json]
extraVolumes: [{name: ca, configMap: {name: rabbitmq-ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/rabbitmq-ca}]
podAnnotations: {team: messaging}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: monitoring, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: dlx-exporter}}}
serviceMonitor:
  scheme: https
  tlsConfig: {serverName: dlx-exporter, ca: {secret: {name: dlx-exporter-web, key: ca.crt}}}
  basicAuth:
    username: {name: dlx-exporter-scrape, key: username}
    password: {name: dlx-exporter-scrape, key: password}
  enabled: true
  labels: {release: prometheus}
  relabelings: [{targetLabel: cluster, replacement: eu}]
prometheusRule:
  runbookURL: https://wiki.example.org/dlx
  enabled: true
  labels: {release: prometheus}
dashboards:
  enabled: true
externalURL: https://dlx.example.org/shop

# Build the image from the Dockerfile and push it to a registry of your own.
image:
  repository: dlx-exporter
  tag: dev
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Replicas give one set of alerts. Each polls the broker itself.
replicaCount: 1
# How long a new pod runs before the old one stops. Prometheus must find and scrape it in that time.
minReadySeconds: 90

# A secret that you create in the release's namespace. A changed password needs no restart.
existingSecret:
  name: dlx-exporter
  passwordKey: password # empty it where a URL below holds the login
  usernameKey: '' # set it to take the user from the secret instead of from config
  tokenKey: '' # set it to log in with an OAuth 2 token from the secret, instead of a password
  # Keys that hold whole URLs, for those with a login in them. They beat config, and a change needs a restart.
  managementURLKey: ''
  amqpURLKey: ''
  countersURLsKey: '' # separated by commas

# The exporter's configuration file: see config.example.yaml. The chart adds the secret's file under rabbitmq.
# It goes into a ConfigMap, so a password is refused here, also inside a URL.
# If you set rabbitmq.bearer_token_file yourself, existingSecret is not mounted.
config:
  rabbitmq:
    management_url: http://rabbitmq:15672
    username: dlx-exporter

# With taps in config, helm uninstall runs dlx-exporter tap remove. That removes every tap in the watched vhosts,
# so switch it off where another release taps them too.
removeTapsOnUninstall: true

# TLS and basic auth for the exporter's own port: a secret with the file for --web.config.file.
# Its other keys, such as certificates, are mounted beside that file.
webConfig:
  existingSecret: ''
  key: web-config.yaml

# Where people reach the exporter's pages. Alerts and dashboards then link to them.
externalURL: ''

extraArgs: []
# For the files named under config.rabbitmq.tls.
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 10m, memory: 64Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# These two need the Prometheus Operator. Set the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  relabelings: []
  # To match webConfig. These go into the endpoint as they are.
  scheme: http
  tlsConfig: {}
  basicAuth: {}
# The rules and dashboards cover every exporter: enable them in one release only.
prometheusRule:
  enabled: false
  # Your own copy of docs/alerts.md. Each alert links to it, with # and its name in lower case.
  runbookURL: ''
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: '1'

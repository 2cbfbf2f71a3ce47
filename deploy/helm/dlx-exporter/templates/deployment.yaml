{{- $webConfig := (.Values.webConfig | default dict).existingSecret }}
{{- $ownToken := .Values.config.rabbitmq.bearer_token_file -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dlx-exporter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dlx-exporter.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # The old pod counts until the new one does.
  minReadySeconds: {{ .Values.minReadySeconds }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "dlx-exporter.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dlx-exporter.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "dlx-exporter.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dlx-exporter
          image: {{ printf "%s:%v" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --config.file=/etc/dlx-exporter/config/config.yaml
            {{- if $webConfig }}
            - --web.config.file=/etc/dlx-exporter/web/{{ .Values.webConfig.key }}
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.existingSecret.usernameKey }}
          env:
            - name: DLX_USERNAME
              valueFrom:
                secretKeyRef:
                  name: {{ $.Values.existingSecret.name | quote }}
                  key: {{ quote . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 10359}
          # No probe fails with the broker: Prometheus must still be able to scrape dlx_up 0.
          {{- if or $webConfig (join " " .Values.extraArgs | contains "--web.config.file") }}
          # The kubelet has no password or certificate. Under TLS each of these probes logs a line, so they are rare.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 60
          {{- else }}
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
          readinessProbe:
            httpGet: {path: /-/ready, port: http}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/dlx-exporter/config, readOnly: true}
            {{- if not $ownToken }}
            - {name: secret, mountPath: /etc/dlx-exporter/secret, readOnly: true}
            {{- end }}
            {{- if $webConfig }}
            - {name: web-config, mountPath: /etc/dlx-exporter/web, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "dlx-exporter.name" . }}
        {{- if not $ownToken }}
        - name: secret
          secret:
            secretName: {{ .Values.existingSecret.name | quote }}
            items:
              {{- with .Values.existingSecret.tokenKey }}
              - {key: {{ quote . }}, path: token}
              {{- else }}
              - {key: {{ .Values.existingSecret.passwordKey | quote }}, path: password}
              {{- end }}
        {{- end }}
        {{- with $webConfig }}
        - name: web-config
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}

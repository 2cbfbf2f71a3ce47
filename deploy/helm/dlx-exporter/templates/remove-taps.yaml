{{- $tapped := or (dig "tap" "enabled" false .Values.config) (has "--tap.enabled" .Values.extraArgs) }}
{{- range .Values.config.queues }}
{{- $tapped = or $tapped (dig "tap" "enabled" false .) }}
{{- end }}
{{- $name := printf "%s-remove-taps" (include "dlx-exporter.name" . | trunc 51 | trimSuffix "-") }}
{{- if and $tapped (ne (toString .Values.removeTapsOnUninstall) "false") -}}
# This runs once the exporter is gone, or that would declare the taps again. So is its ConfigMap by then.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-weight: '-1'
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  config.yaml: |
    {{- include "dlx-exporter.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      # A network policy that lets the exporter reach the broker then holds for this pod too.
      labels:
        {{- include "dlx-exporter.labels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      {{- include "dlx-exporter.pod" . | nindent 6 }}
      containers:
        - name: remove-taps
          {{- include "dlx-exporter.container" . | nindent 10 }}
          args:
            - tap
            - remove
            - --config.file=/etc/dlx-exporter/config/config.yaml
            {{- $before := "" }}
            {{- range .Values.extraArgs }}
            {{- if or (hasPrefix "--rabbitmq." (toString .)) (regexMatch "^--rabbitmq[^=]*$" $before) }}
            - {{ quote . }}
            {{- end }}
            {{- $before = toString . }}
            {{- end }}
          volumeMounts:
            {{- include "dlx-exporter.mounts" . | nindent 12 }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        {{- include "dlx-exporter.volumes" . | nindent 8 }}
{{- end }}

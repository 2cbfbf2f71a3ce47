{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "dlx-exporter.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dlx-exporter.labels" . | nindent 4 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $rules := .Files.Get "files/rules.yaml" }}
  {{- with .Values.prometheusRule.runbookURL }}
  {{- $rules = replace "https://github.com/dlx-exporter/dlx-exporter/blob/main/docs/alerts.md" . $rules }}
  {{- end }}
  {{- $rules | nindent 2 }}
{{- end }}

{{- define "dlx-exporter.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "dlx-exporter.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dlx-exporter.labels" -}}
{{ include "dlx-exporter.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "dlx-exporter.config" -}}
{{- if hasKey .Values.config.rabbitmq "password" }}
{{- fail "config.rabbitmq.password would be stored in a ConfigMap: put it in the secret named by existingSecret.name" }}
{{- end }}
{{- $login := dict }}
{{- if .Values.config.rabbitmq.bearer_token_file }}
{{- else if .Values.existingSecret.tokenKey }}
{{- $login = dict "bearer_token_file" "/etc/dlx-exporter/secret/token" }}
{{- else }}
{{- $login = dict "password_file" "/etc/dlx-exporter/secret/password" }}
{{- end }}
{{- merge (dict "rabbitmq" $login) .Values.config | toYaml }}
{{- end }}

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
{{- include "dlx-exporter.refusePasswords" . }}
{{- $login := dict }}
{{- if .Values.config.rabbitmq.bearer_token_file }}
{{- else if .Values.existingSecret.tokenKey }}
{{- $login = dict "bearer_token_file" "/etc/dlx-exporter/secret/token" }}
{{- else if .Values.existingSecret.passwordKey }}
{{- $login = dict "password_file" "/etc/dlx-exporter/secret/password" }}
{{- end }}
{{- merge (dict "rabbitmq" $login) .Values.config | toYaml }}
{{- end }}

{{- /* Not empty if a password or a token is mounted from existingSecret. */}}
{{- define "dlx-exporter.mountsSecret" -}}
{{- if not .Values.config.rabbitmq.bearer_token_file }}
{{- or .Values.existingSecret.tokenKey .Values.existingSecret.passwordKey "" }}
{{- end }}
{{- end }}

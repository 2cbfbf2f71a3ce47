{{- /* What the exporter's pod and the one that removes the taps have in common. */}}

{{- define "dlx-exporter.pod" -}}
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with index $.Values $key }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "dlx-exporter.container" -}}
image: {{ printf "%s:%v" .Values.image.repository .Values.image.tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- with .Values.existingSecret.usernameKey }}
env:
  - name: DLX_USERNAME
    valueFrom:
      secretKeyRef:
        name: {{ $.Values.existingSecret.name | quote }}
        key: {{ quote . }}
{{- end }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "dlx-exporter.mounts" -}}
- {name: config, mountPath: /etc/dlx-exporter/config, readOnly: true}
{{- if not .Values.config.rabbitmq.bearer_token_file }}
- {name: secret, mountPath: /etc/dlx-exporter/secret, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "dlx-exporter.volumes" -}}
{{- if not .Values.config.rabbitmq.bearer_token_file -}}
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
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end }}

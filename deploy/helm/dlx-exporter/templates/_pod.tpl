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
{{- $secret := .Values.existingSecret }}
{{- $keys := dict "DLX_USERNAME" $secret.usernameKey "DLX_MANAGEMENT_URL" $secret.managementURLKey "DLX_AMQP_URL" $secret.amqpURLKey "DLX_COUNTERS_URLS" $secret.countersURLsKey }}
env:
  {{- range $variable, $key := $keys }}
  {{- if $key }}
  - name: {{ $variable }}
    valueFrom:
      secretKeyRef:
        name: {{ $secret.name | quote }}
        key: {{ quote $key }}
  {{- end }}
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
{{- if include "dlx-exporter.mountsSecret" . }}
- {name: secret, mountPath: /etc/dlx-exporter/secret, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "dlx-exporter.volumes" -}}
{{- if include "dlx-exporter.mountsSecret" . -}}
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

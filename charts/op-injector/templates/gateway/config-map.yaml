{{- /* The gateway adds its CA's certificate to this ConfigMap. The webhook and the gateway both watch it. */}}
{{- if (.Values.gateway).enabled }}
{{- include "op-injector.gateway.checkRules" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "op-injector.gateway.namespacedMetadata" . | nindent 2 }}
data:
  rules.json: {{ .Values.gateway.rules | default list | toJson | quote }}
{{- end }}

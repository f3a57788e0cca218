{{- /* The replica that holds this Lease reads 1Password. */}}
{{- if (.Values.gateway).enabled }}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "op-injector.gateway.namespacedMetadata" . | nindent 2 }}
{{- end }}

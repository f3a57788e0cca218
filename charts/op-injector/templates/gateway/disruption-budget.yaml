{{- if and (.Values.gateway).enabled .Values.injector.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "op-injector.gateway.namespacedMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: {{ include "op-injector.gateway.name" . | quote }}
{{- end }}

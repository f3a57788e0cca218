{{- if .Values.injector.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.injector.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: {{ include "op-injector.name" . | quote }}
{{- end }}

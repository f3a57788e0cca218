{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app: {{ include "op-injector.name" . | quote }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ int .Values.injector.targetPort }}, protocol: TCP}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: {{ int .Values.injector.adminPort }}, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}

{{- if and (.Values.restarter).enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app: {{ include "op-injector.restarter.name" . | quote }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      {{- /* `op-injector check` reaches this port through the API server, which webhookFrom names. */}}
      from: {{ concat . ($.Values.networkPolicy.webhookFrom | default list) | toJson }}
      {{- end }}
{{- end }}

{{- if and (.Values.gateway).enabled .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "op-injector.gateway.namespacedMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app: {{ include "op-injector.gateway.name" . | quote }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443, protocol: TCP}]
      {{- with .Values.networkPolicy.gatewayFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- include "op-injector.tokenHolder.adminIngress" . | nindent 4 }}
{{- end }}

{{- with .Values.registry.caBundle }}
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ $.Release.Namespace | quote }}
  name: {{ include "op-injector.name" $ }}-registry-ca
  labels:
    {{- include "op-injector.labels" $ | nindent 4 }}
data:
  ca.crt: {{ quote . }}
{{- end }}

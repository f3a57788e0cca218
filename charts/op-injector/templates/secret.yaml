{{- /* In mode self this Secret starts empty, and the injector stores its CA in it. */}}
{{- if has .Values.tls.mode (list "self" "helm") }}
apiVersion: v1
kind: Secret
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "op-injector.name" . }}-{{ eq .Values.tls.mode "self" | ternary "ca" "tls" }}
  labels:
    {{- include "op-injector.labels" . | nindent 4 }}
{{- if eq .Values.tls.mode "helm" }}
type: kubernetes.io/tls
data: {{ include "op-injector.tlsSecretData" . }}
{{- end }}
{{- end }}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
  {{- with .Values.injector.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}

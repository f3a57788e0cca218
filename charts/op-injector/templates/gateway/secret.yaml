{{- /*
This Secret starts empty, and the gateway stores its CA in it. Running pods trust only that CA, so the
Secret outlives `helm uninstall`, and a new install with the same names takes it over.
*/}}
{{- if (.Values.gateway).enabled }}
apiVersion: v1
kind: Secret
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ include "op-injector.gateway.name" . }}-ca
  labels:
    {{- include "op-injector.gateway.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}

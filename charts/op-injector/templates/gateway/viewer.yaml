{{- /*
`op-injector check` and `list --stale` ask the gateway for versions with a token of this account, which
has no rights. The chart binds the Role to nobody. Bind it to users who have no rights in this namespace.
*/}}
{{- if (.Values.gateway).enabled }}
{{- $name := include "op-injector.gateway.name" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-viewer
  labels:
    {{- include "op-injector.gateway.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-viewer
  labels:
    {{- include "op-injector.gateway.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $name }}-viewer]
    verbs: [create]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:{{ $name }}:8443"]
    verbs: [create]
{{- end }}

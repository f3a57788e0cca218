{{- /* The Lease by which only one restarter at a time starts rollouts, and the right to take it. */}}
{{- if (.Values.restarter).enabled }}
{{- $name := include "op-injector.restarter.name" . }}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
{{- /* The restarter may have another Role here, if restarter.namespaces lists this namespace. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-lease
  labels:
    {{- include "op-injector.restarter.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-lease
  labels:
    {{- include "op-injector.restarter.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-lease}
{{ include "op-injector.restarter.bindingSubjects" . }}
{{- end }}

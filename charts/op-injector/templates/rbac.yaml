{{- $name := include "op-injector.name" . }}
{{- $managesOwnCA := eq .Values.tls.mode "self" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "op-injector.nameAndLabels" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- if $managesOwnCA }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ quote $name }}]
    verbs: [get, list, watch, patch]
  {{- end }}
  {{- if .Values.registry.pullSecrets.allNamespaces }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "op-injector.nameAndLabels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
{{ include "op-injector.bindingSubjects" . }}
{{- if $managesOwnCA }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-ca]
    verbs: [get, list, watch, patch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
{{ include "op-injector.bindingSubjects" . }}
{{- end }}
{{- range .Values.registry.pullSecrets.namespaces | default list | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote . }}
  name: {{ $name }}-pull-secrets
  labels:
    {{- include "op-injector.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote . }}
  name: {{ $name }}-pull-secrets
  labels:
    {{- include "op-injector.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-pull-secrets}
{{ include "op-injector.bindingSubjects" $ }}
{{- end }}

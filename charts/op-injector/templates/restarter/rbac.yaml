{{- if (.Values.restarter).enabled }}
{{- $name := include "op-injector.restarter.name" . }}
{{- $namespaces := .Values.restarter.namespaces | default list | uniq }}
{{- /* The restarter creates pods only in dry runs, and dry-run-policy.yaml holds it to that. */}}
{{- $rules := list
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch" "create"))
  (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create"))
  (dict "apiGroups" (list "apps") "resources" (list "deployments" "statefulsets" "daemonsets") "verbs" (list "list" "watch" "patch"))
}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  {{- if not $namespaces }}
  {{- toYaml $rules | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
{{ include "op-injector.restarter.bindingSubjects" . }}
{{- range $namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote . }}
  {{- include "op-injector.restarter.nameAndLabels" $ | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote . }}
  {{- include "op-injector.restarter.nameAndLabels" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
{{ include "op-injector.restarter.bindingSubjects" $ }}
{{- end }}
{{- end }}

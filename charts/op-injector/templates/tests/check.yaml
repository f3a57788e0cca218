{{- /* `helm test` runs `op-injector check`. Its rights last only as long as the test. */}}
{{- $name := include "op-injector.name" . }}
{{- $test := print $name "-check" }}
{{- $forRights := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $test }}
  annotations: {{ toJson $forRights }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $test }}
  annotations: {{ toJson $forRights }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ quote $name }}, secrets-injector-webhook-config]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, services]
    resourceNames: [{{ quote .Release.Namespace }}, {{ quote $name }}]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [{{ quote $name }}, secrets-injector]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $test }}
  annotations: {{ toJson $forRights }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  {{- if eq . "Role" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  name: {{ $test }}
  annotations: {{ toJson $forRights }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: {{ $test }}}
subjects:
  - {kind: ServiceAccount, name: {{ $test }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: v1
kind: Pod
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $test }}
  labels:
    op-injector.internal/self: "true"
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  serviceAccountName: {{ $test }}
  {{- with include "op-injector.pullSecrets" . }}
  {{- trim . | nindent 2 }}
  {{- end }}
  securityContext: {{ .Values.injector.podSecurityContext | default dict | toJson }}
  nodeSelector:
    {{- include "op-injector.nodeSelector" . | nindent 4 }}
  tolerations: {{ .Values.injector.tolerations | default list | toJson }}
  containers:
    - name: check
      image: {{ include "op-injector.image" . | quote }}
      imagePullPolicy: {{ .Values.injector.imagePullPolicy }}
      args: [check, --name={{ $name }}, --probe-namespace={{ .Release.Namespace }}]
      resources: {{ .Values.injector.resources | default dict | toJson }}
      securityContext: {{ .Values.injector.securityContext | default dict | toJson }}

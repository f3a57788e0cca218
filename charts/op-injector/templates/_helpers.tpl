{{/* The name of the webhook's Deployment, and of most other objects. */}}
{{- define "op-injector.name" -}}
{{ .Values.injector.applicationName }}
{{- end }}

{{- define "op-injector.labels" -}}
app: {{ include "op-injector.name" . | quote }}
app.kubernetes.io/name: op-injector
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The metadata of a cluster-scoped object. */}}
{{- define "op-injector.nameAndLabels" -}}
name: {{ include "op-injector.name" . | quote }}
labels:
  {{- include "op-injector.labels" . | nindent 2 }}
{{- end }}

{{- define "op-injector.namespacedMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "op-injector.nameAndLabels" . }}
{{- end }}

{{/* The subjects of a role binding for the webhook's service account. */}}
{{- define "op-injector.bindingSubjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "op-injector.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* A scalar as a string, and null as "". toString would print a large number with an exponent. */}}
{{- define "op-injector.scalarToString" -}}
{{ if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{/* Our own image, with its tag. */}}
{{- define "op-injector.image" -}}
{{- $repository := .Values.injector.imageRepository }}
{{- if regexMatch "(^|/)1password/kubernetes-secrets-injector$" $repository }}
{{- fail "injector.imageRepository names the old injector's image. Set it to your build of op-injector, and injector.version to that image's tag." }}
{{- end }}
{{- printf "%s:%s" $repository (tpl (include "op-injector.scalarToString" .Values.injector.version) .) }}
{{- end }}

{{- define "op-injector.imagePullSecrets" -}}
{{- with .Values.injector.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The user's node selector. It selects Linux nodes unless the user names another OS. */}}
{{- define "op-injector.nodeSelector" -}}
{{ toYaml (merge (dict) (.Values.injector.nodeSelector | default dict) (dict "kubernetes.io/os" "linux")) }}
{{- end }}

{{/* The Secret with the serving certificate, in every tls.mode but self. */}}
{{- define "op-injector.tlsSecretName" -}}
{{- if eq .Values.tls.mode "secret" }}
{{- required "tls.mode secret needs tls.secretName" .Values.tls.secretName }}
{{- else }}
{{- include "op-injector.name" . }}-tls
{{- end }}
{{- end }}

{{/*
The data of the TLS Secret, as JSON. It is read from the cluster. In mode helm, a certificate is
generated if the cluster has none. The result is cached in .Values.tls._data, so that the Secret and
both webhook configurations get the same certificate.
*/}}
{{- define "op-injector.tlsSecretData" -}}
{{- if not (hasKey .Values.tls "_data") }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (include "op-injector.tlsSecretName" .)).data | default dict }}
{{- if and (eq .Values.tls.mode "helm") (not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key"))) }}
{{- $ca := genCA "op-injector" 3650 }}
{{- $leaf := genSignedCert "op-injector" nil (list (printf "%s.%s.svc" (include "op-injector.name" .) .Release.Namespace)) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $_ := set .Values.tls "_data" $data }}
{{- end }}
{{- toJson .Values.tls._data }}
{{- end }}

{{/* The webhooks' caBundle in base64. It is empty if the injector or cert-manager writes it. */}}
{{- define "op-injector.caBundle" -}}
{{- $mode := .Values.tls.mode }}
{{- if and .Values.tls.caBundle (has $mode (list "secret" "cert-manager")) }}
{{- b64enc .Values.tls.caBundle }}
{{- else if has $mode (list "secret" "helm") }}
{{- get (include "op-injector.tlsSecretData" . | fromJson) "ca.crt" }}
{{- end }}
{{- end }}

{{- define "op-injector.webhookConfigurationMetadata" -}}
{{- include "op-injector.nameAndLabels" . }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- if and (eq .Values.tls.mode "cert-manager") (not .Values.tls.caBundle) }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "op-injector.name" .)) }}
{{- end }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A label selector with extra matchExpressions. Takes a dict of `selector` and `expressions`. */}}
{{- define "op-injector.selectorWithExpressions" -}}
{{- $selector := deepCopy (.selector | default dict) }}
{{- with concat .expressions ($selector.matchExpressions | default list) }}
{{- $_ := set $selector "matchExpressions" . }}
{{- end }}
{{- toYaml $selector }}
{{- end }}

{{/* A label selector that also leaves out namespaces.never. Takes a dict of `root` and `selector`. */}}
{{- define "op-injector.namespaceSelector" -}}
{{- $never := .root.Values.namespaces.never | default list }}
{{- range .root.Values.namespaces.always }}{{ $never = without $never . }}{{ end }}
{{- $skipNamespaces := list }}
{{- if $never }}
{{- $skipNamespaces = list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $never) }}
{{- end }}
{{- include "op-injector.selectorWithExpressions" (dict "selector" .selector "expressions" $skipNamespaces) }}
{{- end }}

{{/* The rules by which the webhooks and the guard match new pods, and workloads. */}}
{{- define "op-injector.newPodsRule" -}}
- {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: Namespaced}
{{- end }}

{{- define "op-injector.workloadRules" -}}
- {operations: [CREATE, UPDATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments, statefulsets, daemonsets], scope: Namespaced}
- {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], scope: Namespaced}
{{- end }}

{{/* The fields that both webhooks share. Takes a dict of `root`, the root context, and `path`. */}}
{{- define "op-injector.webhookCommonFields" -}}
{{- $path := .path }}
{{- with .root -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service:
    namespace: {{ .Release.Namespace | quote }}
    name: {{ include "op-injector.name" . | quote }}
    port: {{ int .Values.injector.port }}
    path: {{ $path }}
  {{- with include "op-injector.caBundle" . }}
  caBundle: {{ . }}
  {{- end }}
{{- $skipOwnPods := list (dict "key" "op-injector.internal/self" "operator" "DoesNotExist") }}
{{- $objects := dict "selector" .Values.webhook.objectSelector "expressions" $skipOwnPods }}
namespaceSelector:
  {{- include "op-injector.namespaceSelector" (dict "root" . "selector" .Values.webhook.namespaceSelector) | nindent 2 }}
objectSelector:
  {{- include "op-injector.selectorWithExpressions" $objects | nindent 2 }}
{{- end }}
{{- end }}

{{/* A CEL expression that is true if the pod has the annotation or the label `inject`. */}}
{{- define "op-injector.hasInjectKeyExpression" -}}
(has(object.metadata.annotations) && 'operator.1password.io/inject' in object.metadata.annotations) ||
(has(object.metadata.labels) && 'operator.1password.io/inject' in object.metadata.labels)
{{- end }}

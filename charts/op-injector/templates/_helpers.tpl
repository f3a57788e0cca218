{{- define "op-injector.name" -}}
{{ .Values.injector.applicationName }}
{{- end }}

{{- define "op-injector.labels" -}}
app: {{ include "op-injector.name" . | quote }}
app.kubernetes.io/name: op-injector
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "op-injector.clusterMetadata" -}}
name: {{ include "op-injector.name" . | quote }}
labels:
  {{- include "op-injector.labels" . | nindent 2 }}
{{- end }}

{{- define "op-injector.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "op-injector.clusterMetadata" . }}
{{- end }}

{{- define "op-injector.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "op-injector.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* A scalar as text. toString would print a large number with an exponent. */}}
{{- define "op-injector.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{- define "op-injector.image" -}}
{{- $repository := .Values.injector.imageRepository }}
{{- if regexMatch "(^|/)1password/kubernetes-secrets-injector$" $repository }}
{{- fail "injector.imageRepository names the old injector's image. Set it to your build of op-injector, and injector.version to that image's tag." }}
{{- end }}
{{- printf "%s:%s" $repository (tpl (include "op-injector.text" .Values.injector.version) .) }}
{{- end }}

{{- define "op-injector.pullSecrets" -}}
{{- with .Values.injector.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "op-injector.nodeSelector" -}}
{{ toYaml (merge (dict) (.Values.injector.nodeSelector | default dict) (dict "kubernetes.io/os" "linux")) }}
{{- end }}

{{- define "op-injector.tlsSecret" -}}
{{- if eq .Values.tls.mode "secret" }}
{{- required "tls.mode secret needs tls.secretName" .Values.tls.secretName }}
{{- else }}
{{- include "op-injector.name" . }}-tls
{{- end }}
{{- end }}

{{/* The data of the TLS Secret as JSON: what the cluster has or, under mode helm, one new pair for the whole render. */}}
{{- define "op-injector.tlsData" -}}
{{- if not (hasKey .Values.tls "_data") }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (include "op-injector.tlsSecret" .)).data | default dict }}
{{- if and (eq .Values.tls.mode "helm") (not (and (get $data "ca.crt") (get $data "tls.crt") (get $data "tls.key"))) }}
{{- $ca := genCA "op-injector" 3650 }}
{{- $leaf := genSignedCert "op-injector" nil (list (printf "%s.%s.svc" (include "op-injector.name" .) .Release.Namespace)) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) }}
{{- end }}
{{- $_ := set .Values.tls "_data" $data }}
{{- end }}
{{- toJson .Values.tls._data }}
{{- end }}

{{- define "op-injector.caBundle" -}}
{{- $mode := .Values.tls.mode }}
{{- if and .Values.tls.caBundle (has $mode (list "secret" "cert-manager")) }}
{{- b64enc .Values.tls.caBundle }}
{{- else if has $mode (list "secret" "helm") }}
{{- get (include "op-injector.tlsData" . | fromJson) "ca.crt" }}
{{- end }}
{{- end }}

{{- define "op-injector.webhookMetadata" -}}
{{- include "op-injector.clusterMetadata" . }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- if and (eq .Values.tls.mode "cert-manager") (not .Values.tls.caBundle) }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/%s" .Release.Namespace (include "op-injector.name" .)) }}
{{- end }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A selector with more expressions. Takes a list of the two. */}}
{{- define "op-injector.selector" -}}
{{- $selector := deepCopy (first . | default dict) }}
{{- with concat (last .) ($selector.matchExpressions | default list) }}
{{- $_ := set $selector "matchExpressions" . }}
{{- end }}
{{- toYaml $selector }}
{{- end }}

{{/* What both webhooks share. Takes a list of the root context and the path. */}}
{{- define "op-injector.webhook" -}}
{{- $path := last . }}
{{- with first . -}}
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
{{- $never := .Values.namespaces.never | default list }}
{{- range .Values.namespaces.always }}{{ $never = without $never . }}{{ end }}
{{- $leftOut := list }}
{{- if $never }}{{ $leftOut = list (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" $never) }}{{ end }}
namespaceSelector:
  {{- include "op-injector.selector" (list .Values.webhook.namespaceSelector $leftOut) | nindent 2 }}
objectSelector:
  {{- include "op-injector.selector" (list .Values.webhook.objectSelector (list (dict "key" "op-injector.internal/self" "operator" "DoesNotExist"))) | nindent 2 }}
{{- end }}
{{- end }}

{{- define "op-injector.hasInjectKey" -}}
(has(object.metadata.annotations) && 'operator.1password.io/inject' in object.metadata.annotations) ||
(has(object.metadata.labels) && 'operator.1password.io/inject' in object.metadata.labels)
{{- end }}

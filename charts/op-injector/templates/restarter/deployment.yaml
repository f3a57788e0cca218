{{- /* The restarter's Deployment. _pod.tpl and _token-holder.tpl have the fields that it shares. */}}
{{- if (.Values.restarter).enabled }}
{{- $restarter := .Values.restarter }}
{{- $name := include "op-injector.restarter.name" . }}
{{- $gateway := "" }}
{{- $token := dict }}
{{- if (.Values.gateway).enabled }}
{{- $gateway = include "op-injector.gateway.name" . }}
{{- else }}
{{- $token = include "op-injector.tokenHolder.token" $restarter | fromYaml }}
{{- end }}
{{- $holder := dict "root" . "component" "restarter" "token" $token "ports" "- {name: admin, containerPort: 8080}" "variables" (dict
  "OP_INJECTOR_GATEWAY" $gateway
  "OP_INJECTOR_INTERVAL" $restarter.interval
  "OP_INJECTOR_LEASE" $name
  "OP_INJECTOR_NAMESPACES" (join "," $restarter.namespaces)
  "OP_INJECTOR_CONCURRENCY" (include "op-injector.scalarToString" $restarter.concurrency)
) }}
{{- $pod := merge (include "op-injector.tokenHolder.podArguments" $holder | fromYaml) (dict
  "name" $name
  "podFields" (include "op-injector.tokenHolder.podFields" $holder)
  "containerFields" (include "op-injector.tokenHolder.containerFields" $holder)
) }}
{{- $_ := set $pod "root" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      app: {{ quote $name }}
  template:
    {{- include "op-injector.podTemplate" $pod | nindent 4 }}
{{- end }}

{{- /*
The restarter's Deployment. _pod.tpl has the fields that it shares with our other Deployments.

With Connect, the restarter runs in our own image. With a service account it needs the `op` CLI, so
it runs in 1Password's image, and an init container copies op-injector into the pod.
*/}}
{{- if (.Values.restarter).enabled }}
{{- $restarter := .Values.restarter }}
{{- $name := include "op-injector.restarter.name" . }}
{{- $hasWholeConnect := and $restarter.connectHost $restarter.connectSecret }}
{{- $hasAnyConnect := or $restarter.connectHost $restarter.connectSecret }}
{{- $usesOp := $restarter.serviceAccountSecret }}
{{- if or (and $usesOp $hasAnyConnect) (not (or $usesOp $hasWholeConnect)) }}
{{- fail "restarter.enabled needs either restarter.connectHost and restarter.connectSecret, or restarter.serviceAccountSecret." }}
{{- end }}
{{- $pod := dict
  "root" .
  "name" $name
  "podFields" (include "op-injector.restarter.podFields" .)
  "containerFields" (include "op-injector.restarter.containerFields" .)
}}
{{- if $usesOp }}
{{- $opVersion := include "op-injector.scalarToString" (.Values.defaults).version | default "2" }}
{{- $_ := set $pod "image" (printf "%s:%s" .Values.op.imageRepository $opVersion) }}
{{- $_ := set $pod "imagePullPolicy" .Values.op.imagePullPolicy }}
{{- /* The op image gives its user by name, and the kubelet needs a number to check runAsNonRoot. */}}
{{- $uid := .Values.init.runAsUser }}
{{- if and $uid (not (kindIs "string" $uid)) }}
{{- $_ := set $pod "runAsUser" (int $uid) }}
{{- end }}
{{- end }}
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

{{- define "op-injector.restarter.podFields" -}}
{{- $restarter := .Values.restarter }}
{{- $injector := .Values.injector }}
{{- $usesOp := $restarter.serviceAccountSecret }}
{{- /* The value is `name` or `name/key`. */}}
{{- $secret := $restarter.connectSecret | default $restarter.serviceAccountSecret | split "/" -}}
volumes:
  - name: token
    secret:
      secretName: {{ quote $secret._0 }}
      items: [{key: {{ $secret._1 | default "token" | quote }}, path: token}]
  {{- if $usesOp }}
  - {name: bin, emptyDir: {}}
  - {name: work, emptyDir: {medium: Memory}}
  {{- else if .Values.init.caConfigMap }}
  - name: ca
    configMap: {name: {{ quote .Values.init.caConfigMap }}, optional: true}
  {{- end }}
{{- if $usesOp }}
initContainers:
  - name: copy-op-injector
    image: {{ include "op-injector.image" . | quote }}
    imagePullPolicy: {{ $injector.imagePullPolicy }}
    command: [/op-launch, install, --injector, /op/bin]
    resources: {{ toJson ($restarter.resources | default dict) }}
    securityContext: {{ toJson ($injector.securityContext | default dict) }}
    volumeMounts:
      - {name: bin, mountPath: /op/bin}
      - {name: work, mountPath: /op/work}
{{- end }}
{{- end }}

{{- define "op-injector.restarter.containerFields" -}}
{{- $restarter := .Values.restarter }}
{{- $injector := .Values.injector }}
{{- $usesOp := $restarter.serviceAccountSecret }}
{{- $variables := dict
  "OP_CONNECT_HOST" $restarter.connectHost
  "OP_INJECTOR_TOKEN_FILE" "/etc/op-injector/token/token"
  "OP_INJECTOR_INTERVAL" $restarter.interval
  "OP_INJECTOR_NAMESPACES" (join "," $restarter.namespaces)
  "OP_INJECTOR_CONCURRENCY" (include "op-injector.scalarToString" $restarter.concurrency)
  "OP_INJECTOR_LOG_FORMAT" $injector.logFormat
  "OP_INJECTOR_LOG_LEVEL" $injector.logLevel
}}
{{- if $usesOp }}
{{- $_ := merge $variables (dict "PATH" "/usr/local/bin" "TMPDIR" "/op/work") }}
{{- else if .Values.init.caConfigMap }}
{{- $_ := set $variables "OP_INJECTOR_CA_DIR" "/etc/op-injector/ca" }}
{{- end }}
{{- $env := dict "variables" $variables "custom" $restarter.customEnvVars -}}
name: restarter
{{- if $usesOp }}
command: [/op/bin/op-injector]
{{- end }}
args: [restarter]
env:
  {{- include "op-injector.envEntries" $env | trim | nindent 2 }}
ports:
  - {name: admin, containerPort: 8080}
resources: {{ toJson ($restarter.resources | default dict) }}
{{- /* The pod template omits an empty context. Earlier charts wrote `{}`, and a change would roll the pod. */}}
{{- if not $injector.securityContext }}
securityContext: {}
{{- end }}
volumeMounts:
  - {name: token, mountPath: /etc/op-injector/token, readOnly: true}
  {{- if $usesOp }}
  - {name: bin, mountPath: /op/bin, readOnly: true}
  - {name: work, mountPath: /op/work}
  - {name: work, mountPath: /etc/passwd, subPath: passwd, readOnly: true}
  {{- else if .Values.init.caConfigMap }}
  - {name: ca, mountPath: /etc/op-injector/ca, readOnly: true}
  {{- end }}
{{- end }}

{{/* The name of the gateway's objects. A Service's name may have at most 63 characters. */}}
{{- define "op-injector.gateway.name" -}}
{{- if gt (len (include "op-injector.name" .)) 55 }}
{{- fail "With gateway.enabled, injector.applicationName may have at most 55 characters." }}
{{- end }}
{{- include "op-injector.name" . }}-gateway
{{- end }}

{{- define "op-injector.gateway.labels" -}}
{{- merge (dict "app" (include "op-injector.gateway.name" .)) (include "op-injector.labels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "op-injector.gateway.nameAndLabels" -}}
name: {{ include "op-injector.gateway.name" . | quote }}
labels:
  {{- include "op-injector.gateway.labels" . | nindent 2 }}
{{- end }}

{{- define "op-injector.gateway.namespacedMetadata" -}}
namespace: {{ .Release.Namespace | quote }}
{{ include "op-injector.gateway.nameAndLabels" . }}
{{- end }}

{{/* A regular expression for the namespaces that any rule names. It is empty if there are none. */}}
{{- define "op-injector.gateway.namespacesRegex" -}}
{{- $patterns := list }}
{{- if (.Values.gateway).enabled }}
{{- range .Values.gateway.rules }}{{ $patterns = concat $patterns .namespaces }}{{ end }}
{{- end }}
{{- with $patterns }}^({{ uniq . | join "|" | replace "*" ".*" }})${{ end }}
{{- end }}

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

{{/*
Fails on the mistakes in gateway.rules that the schema cannot find. The gateway makes the same checks,
and a test compares both.
*/}}
{{- define "op-injector.gateway.checkRules" -}}
{{- $names := dict }}
{{- range $rule := .Values.gateway.rules }}
{{- $title := printf "gateway.rules: rule %q" $rule.name }}
{{- if hasKey $names $rule.name }}
{{- fail (print $title ": it needs a name that no other rule has") }}
{{- end }}
{{- $_ := set $names $rule.name true }}
{{- /* Whoever may create a namespace chooses its name, and so what {namespace} stands for. */}}
{{- if contains "*" (join "" $rule.namespaces) }}
{{- $orList := "or list the namespaces without a wildcard" }}
{{- if has "{namespace}" $rule.vaults }}
{{- fail (print $title ": the vault {namespace} would give any vault to a namespace that takes its name; add a prefix, as in k8s-{namespace}, " $orList) }}
{{- end }}
{{- range concat $rule.vaults ($rule.items | default list) }}
{{- if regexMatch "[*][-A-Za-z0-9]*[{]namespace[}]|[{]namespace[}][-A-Za-z0-9]*[*]" . }}
{{- fail (printf "%s: %q would also match what belongs to a namespace with a longer name; put a dot, an underscore or a space between {namespace} and *, %s" $title . $orList) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

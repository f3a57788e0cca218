{{/* The name of the restarter's objects. A Service's name may have at most 63 characters. */}}
{{- define "op-injector.restarter.name" -}}
{{- if gt (len (include "op-injector.name" .)) 53 }}
{{- fail "With restarter.enabled, injector.applicationName may have at most 53 characters." }}
{{- end }}
{{- include "op-injector.name" . }}-restarter
{{- end }}

{{- define "op-injector.restarter.labels" -}}
{{- merge (dict "app" (include "op-injector.restarter.name" .)) (include "op-injector.labels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "op-injector.restarter.nameAndLabels" -}}
name: {{ include "op-injector.restarter.name" . | quote }}
labels:
  {{- include "op-injector.restarter.labels" . | nindent 2 }}
{{- end }}

{{- define "op-injector.restarter.bindingSubjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "op-injector.restarter.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* Patterns whose only wildcard is `*`, as in crates/contract/src/wildcard.rs. Each template prints nothing for false. */}}

{{/* Takes a list of some patterns, and of a name. */}}
{{- define "op-injector.matchesAny" -}}
{{- range first . }}
{{- if regexMatch (printf "(?s)^%s$" (regexQuoteMeta . | replace "\\*" ".*")) (last $) }}true{{ end }}
{{- end }}
{{- end }}

{{/* Takes a list of two patterns, and says whether some name matches both. */}}
{{- define "op-injector.overlap" -}}
{{- $one := splitList "*" (first .) }}
{{- $other := splitList "*" (last .) }}
{{- if eq (len $one) 1 }}
{{- include "op-injector.matchesAny" (list (list (last .)) (first .)) }}
{{- else if eq (len $other) 1 }}
{{- include "op-injector.matchesAny" (list (list (first .)) (last .)) }}
{{- else if and
  (or (hasPrefix (first $one) (first $other)) (hasPrefix (first $other) (first $one)))
  (or (hasSuffix (last $one) (last $other)) (hasSuffix (last $other) (last $one)))
}}true{{ end }}
{{- end }}

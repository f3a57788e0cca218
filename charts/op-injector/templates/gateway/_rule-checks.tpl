{{/*
Fails on the mistakes in gateway.rules that the schema cannot find. The gateway makes the same checks,
which crates/contract/src/rules/overlaps.rs explains, and a test compares both.
*/}}
{{- define "op-injector.gateway.checkRules" -}}
{{- $names := dict }}
{{- range $rule := .Values.gateway.rules }}
{{- $title := printf "gateway.rules: rule %q" $rule.name }}
{{- if hasKey $names $rule.name }}
{{- fail (print $title ": it needs a name that no other rule has") }}
{{- end }}
{{- $_ := set $names $rule.name true }}
{{- range $rule.vaults }}
{{- if and (contains "*" (join "" $rule.namespaces)) (regexMatch "^[^A-Za-z0-9]*[{]namespace[}][^A-Za-z0-9]*$" .) }}
{{- fail (printf "%s: the vault %q would give any vault to a namespace that takes its name; add a prefix, as in k8s-{namespace}, or list the namespaces without a wildcard" $title .) }}
{{- end }}
{{- end }}
{{- end }}

{{- range $field := list "vaults" "items" }}
{{- $patterns := list }}
{{- range $rule := $.Values.gateway.rules }}
{{- range $text := get $rule $field | default list }}
{{- if regexMatch "[{]namespace[}].*[{]namespace[}]" $text }}
{{- fail (printf "gateway.rules: rule %q: %q may have {namespace} only once" $rule.name $text) }}
{{- else if or (hasPrefix "op://" $text) (contains "${" $text) }}
{{- fail (printf "gateway.rules: rule %q: %q must be a plain name, with no op:// in front and no $ before {namespace}" $rule.name $text) }}
{{- else if contains "{namespace}" $text }}
{{- $sides := splitList "{namespace}" $text }}
{{- $patterns = append $patterns (dict
  "title" (printf "gateway.rules: rule %q" $rule.name)
  "text" $text
  "namespaces" $rule.namespaces
  "isForAnyName" (contains "*" (join "" $rule.namespaces))
  "before" (regexFind "[-a-z0-9*]*$" (first $sides))
  "after" (regexFind "^[-a-z0-9*]*" (last $sides))
) }}
{{- end }}
{{- end }}
{{- end }}
{{- include "op-injector.gateway.checkChosenNames" $patterns }}
{{- include "op-injector.gateway.checkListedNames" $patterns }}
{{- end }}
{{- end }}

{{/* Whoever may create a namespace chooses its name, and so what {namespace} stands for. */}}
{{- define "op-injector.gateway.checkChosenNames" -}}
{{- $remedy := "put a dot, an underscore or a space next to {namespace}, or list the namespaces without a wildcard" }}
{{- $others := dict }}
{{- range . }}{{ $_ := set $others (print .before "{namespace}" .after) . }}{{ end }}
{{- range $own := . }}
{{- if .isForAnyName }}
{{- if contains "*" (print .before .after) }}
{{- fail (printf "%s: %q would also match what belongs to a namespace with a longer name; %s" .title .text $remedy) }}
{{- end }}
{{- range omit $others (print .before "{namespace}" .after) }}
{{- $startsFit := or (contains "*" .before) (hasPrefix .before $own.before) (hasPrefix $own.before .before) }}
{{- $endsFit := or (contains "*" .after) (hasSuffix .after $own.after) (hasSuffix $own.after .after) }}
{{- if and $startsFit $endsFit }}
{{- fail (printf "%s: %q and %q can give one name for two namespaces; %s" $own.title $own.text .text $remedy) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* With the names known, each pattern is filled in and tried on those of the other namespaces. */}}
{{- define "op-injector.gateway.checkListedNames" -}}
{{- $filledIn := list }}
{{- range $pattern := . }}
{{- if not .isForAnyName }}
{{- range .namespaces }}
{{- $filledIn = append $filledIn (dict "pattern" $pattern "namespace" . "text" (replace "{namespace}" . $pattern.text)) }}
{{- end }}
{{- end }}
{{- end }}
{{- range $own := $filledIn }}
{{- $start := splitList "*" .text | first }}
{{- $regex := printf "(?s)^%s$" (regexQuoteMeta .text | replace "\\*" ".*") }}
{{- range $filledIn }}
{{- /* The first test spares most of the regular expressions. */}}
{{- if and (hasPrefix $start .text) (ne .namespace $own.namespace) (regexMatch $regex .text) }}
{{- fail (printf "%s: %q would give another namespace %q, which belongs to %s; put a dot, an underscore or a space next to {namespace}" $own.pattern.title $own.pattern.text .text .namespace) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- /*
The guard against a reference in the `env` of a pod that has no `inject` key. A second policy warns
of the same in a workload, because only a controller sees the answer about a workload's pods.
*/}}

{{/*
A CEL expression that is true if `entry` holds a reference. Inside other text, a reference has a path,
and is not the end of another scheme such as hadoop://. The names are the default of the setting `literal`: those variables hold other people's text.
*/}}
{{- define "op-injector.guard.isReference" -}}
has(entry.value) && entry.value.contains('op://') && entry.value.matches('^op://|[^[:alnum:]+.-]op://[^/]+/') &&
!entry.name.matches('^(ARGO_TEMPLATE$|CI_COMMIT_|CI_MERGE_REQUEST_)')
{{- end }}

{{/*
Takes a dict of `root`, the root context, and `pod`, a CEL expression for the pod or pod template.
Nearly every pod fails a match condition, and then the API server evaluates nothing else.
*/}}
{{- define "op-injector.guard.forgottenInject" -}}
matchConditions:
  - name: has-a-reference-but-no-inject-key
    expression: >-
      !('operator.1password.io/inject' in {{ .pod }}.?metadata.?annotations.orValue({})) &&
      !('operator.1password.io/inject' in {{ .pod }}.?metadata.?labels.orValue({})) &&
      ({{ .pod }}.spec.?initContainers.orValue([]) + {{ .pod }}.spec.containers).exists(container,
      container.?env.orValue([]).exists(entry,
      {{- include "op-injector.guard.isReference" . | nindent 6 }}))
  {{- include "op-injector.guard.notStaticCondition" . | nindent 2 }}
variables:
  {{- include "op-injector.guard.variables" . | nindent 2 }}
  - name: containerWithReference
    expression: >-
      variables.containers.filter(container, container.?env.orValue([]).exists(entry,
      {{- include "op-injector.guard.isReference" . | nindent 6 }}))[0].name
validations:
  - expression: "!variables.isNamespaceServed || variables.isInjected"
    reason: Forbidden
    message: the pod has a 1Password reference in its env, but lacks the annotation operator.1password.io/inject
    messageExpression: >-
      'container "' + variables.containerWithReference + '" has a 1Password reference in its env and would get it as text, ' +
      'because the pod lacks the annotation operator.1password.io/inject. Put that on the pod or its template, with the value "' +
      variables.containerWithReference + '". If the pod resolves references by itself, give it an empty value.'
{{- end }}

{{- $name := include "op-injector.guard.name" . }}
{{- $action := include "op-injector.guard.action" . }}
{{- if ne $action "Off" }}
{{ include "op-injector.guard.policy" (dict
  "root" .
  "name" (print $name "-references")
  "action" $action
  "namespaceSelector" .Values.webhook.namespaceSelector
  "resourceRules" (include "op-injector.newPodsRule" .)
  "judgement" (include "op-injector.guard.forgottenInject" (dict "root" . "pod" "object"))
) }}
---
{{- $template := "dyn(object.spec).?jobTemplate.spec.orValue(dyn(object.spec)).template" }}
{{ include "op-injector.guard.policy" (dict
  "root" .
  "name" (print $name "-workloads")
  "action" "Warn"
  "namespaceSelector" .Values.webhook.namespaceSelector
  "resourceRules" (include "op-injector.workloadRules" .)
  "judgement" (include "op-injector.guard.forgottenInject" (dict "root" . "pod" $template))
) }}
{{- end }}

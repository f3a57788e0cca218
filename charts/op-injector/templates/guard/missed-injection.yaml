{{- /*
The guard against a pod that names containers in `inject`, but that nobody has injected. It ignores
the webhook's selectors, because a selector that leaves such a pod out is one of the causes.
*/}}

{{- define "op-injector.guard.injectValue" -}}
object.metadata.?annotations[?'operator.1password.io/inject']
.or(object.metadata.?labels[?'operator.1password.io/inject']).orValue('')
{{- end }}

{{- define "op-injector.guard.missedInjection" -}}
matchConditions:
  - name: names-containers
    expression: >-
      {{- if eq (include "op-injector.guard.action" .) "Off" }}
      false
      {{- else }}
      {{- include "op-injector.guard.injectValue" . | nindent 6 }}.matches('[^,[:space:]]')
      {{- end }}
  {{- include "op-injector.guard.notStaticCondition" . | nindent 2 }}
variables:
  {{- include "op-injector.guard.variables" (dict "root" . "pod" "object") | nindent 2 }}
  - name: injectedNames
    expression: >-
      {{- include "op-injector.guard.injectValue" . | nindent 6 }}.split(',').map(name, name.trim())
  - name: namesAContainer
    expression: >-
      '*' in variables.injectedNames ||
      variables.containers.exists(container, container.name in variables.injectedNames)
validations:
  - expression: variables.isInjected
    reason: Forbidden
    message: the pod asks for 1Password secrets but was not injected; `op-injector check -n NAMESPACE` says why
    messageExpression: >-
      'the pod asks for 1Password secrets but was not injected, so it would get each reference as text. ' + (
      !variables.isNamespaceServed ?
      {{- if (.Values.gateway).enabled }}
      'Its namespace is in no rule of gateway.rules, or is marked secrets-injection=disabled. ' :
      {{- else }}
      'Its namespace has not opted in or is disabled: label it secrets-injection=enabled. ' :
      {{- end }}
      !variables.namesAContainer ?
      'operator.1password.io/inject names none of its containers: name one, such as "' + object.spec.containers[0].name + '". ' :
      'The injector may be uninstalled or down, or its selectors or the setting exclude may leave the pod out. ') +
      'See `op-injector check -n ' + request.namespace + '`. A pod that needs no injection can have an empty inject.'
      {{- if eq (include "op-injector.guard.action" .) "Deny" }} +
      ' If op-injector is gone for good, remove this guard: {{ include "op-injector.guard.removalCommand" . }}'
      {{- end }}
{{- end }}

{{- $name := include "op-injector.guard.name" . }}
{{- $action := include "op-injector.guard.action" . }}
{{- /*
Helm never deletes an object that is marked to be kept. So under Off, a guard that is left from Deny
is replaced by one that matches no pod and has no mark. The next upgrade or uninstall deletes that.
*/}}
{{- $mustBeDisarmed := false }}
{{- if eq $action "Off" }}
{{- $existing := lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" $name }}
{{- $mustBeDisarmed = hasKey (($existing.metadata).annotations | default dict) "helm.sh/resource-policy" }}
{{- end }}
{{- if or (ne $action "Off") $mustBeDisarmed }}
{{ include "op-injector.guard.policy" (dict
  "root" .
  "name" $name
  "action" (eq $action "Off" | ternary "Audit" $action)
  "isKept" (eq $action "Deny")
  "namespaceSelector" (dict)
  "resourceRules" (include "op-injector.newPodsRule" .)
  "judgement" (include "op-injector.guard.missedInjection" .)
) }}
{{- end }}

{{/*
The guard keeps a pod from starting with a reference as its secret. It is made of
ValidatingAdmissionPolicies, which run inside the API server, so it works while no webhook is called.
*/}}

{{/*
Deny, Warn or Off. YAML reads an unquoted Off as false.

When the gateway is turned off, the namespaces of its rules are no longer served, and only the guard
keeps their pods from starting with references. So the default stays Deny while the gateway's CA,
which outlives the gateway, is there.
*/}}
{{- define "op-injector.guard.action" -}}
{{- $action := (.Values.guard).action }}
{{- if kindIs "bool" $action }}Off
{{- else if $action }}{{ $action }}
{{- else if (.Values.gateway).enabled }}Deny
{{- else if lookup "v1" "Secret" .Release.Namespace (print (include "op-injector.name" .) "-gateway-ca") }}Deny
{{- else }}Warn
{{- end }}
{{- end }}

{{/* The name of the policy and binding that outlive an uninstall under Deny. */}}
{{- define "op-injector.guard.name" -}}
{{ include "op-injector.name" . }}-guard
{{- end }}

{{- define "op-injector.guard.removalCommand" -}}
kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding {{ include "op-injector.guard.name" . }}
{{- end }}

{{/*
One policy and its binding. The argument is a dict with these keys:

  root               The chart's root context.
  name               The name of both objects.
  action             Deny or Warn.
  isKept             Whether both objects outlive `helm uninstall`.
  namespaceSelector  A label selector, to which namespaces.never is added.
  resourceRules      A list of rules, as YAML text.
  judgement          The policy's matchConditions, variables and validations, as YAML text.
*/}}
{{- define "op-injector.guard.policy" -}}
{{- $metadata := dict "name" .name "labels" (include "op-injector.labels" .root | fromYaml) }}
{{- $_ := set $metadata.labels "app.kubernetes.io/component" "guard" }}
{{- if .isKept }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  {{- /* A pod passes if the policy cannot be evaluated, as when the pod exceeds CEL's cost limit. */}}
  failurePolicy: Ignore
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      {{- include "op-injector.namespaceSelector" (dict "root" .root "selector" .namespaceSelector) | nindent 6 }}
    objectSelector:
      matchExpressions: [{key: op-injector.internal/self, operator: DoesNotExist}]
    resourceRules:
      {{- .resourceRules | nindent 6 }}
  {{- .judgement | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ quote .name }}
  validationActions: [{{ .action }}]
{{- end }}

{{/*
The variables that all the policies have. Takes a dict of `root`, the root context, and `pod`, a CEL
expression for the pod or pod template.

`isInjected` is judged from the spec, because the annotation `status` may have been copied. In modes
run and isolated, and under 1Password's injector, a container has a wrapper, which another webhook
may have quoted for a shell. In mode files, it mounts its secrets volume and none of our programs.
*/}}
{{- define "op-injector.guard.variables" -}}
{{- $namespaces := .root.Values.namespaces -}}
- name: containers
  expression: >-
    {{ .pod }}.spec.?initContainers.orValue([]) + {{ .pod }}.spec.containers
- name: isInjected
  expression: >-
    variables.containers.exists(container,
    (container.?command.orValue([]) + container.?args.orValue([])).join(' ')
    .matches('/op/bin/op(-launch)?[\'"]* +[\'"]*(run|exec)') || (
    container.?volumeMounts.orValue([]).exists(mount, mount.name.startsWith('op-secrets-') && mount.mountPath.startsWith('/op/secrets')) &&
    !container.volumeMounts.exists(mount, mount.name == 'op-bin')))
- name: optInValues
  expression: >-
    [
    namespaceObject.metadata.?labels[?'secrets-injection'].orValue(''),
    namespaceObject.metadata.?annotations[?'secrets-injection'].orValue('')
    ]
- name: isNamespaceServed
  expression: >-
    !('disabled' in variables.optInValues)
    {{- if $namespaces.optIn }} && ('enabled' in variables.optInValues
    {{- with include "op-injector.gateway.namespacesRegex" .root }} || request.namespace.matches('{{ . }}'){{ end }}
    {{- with $namespaces.always }} || request.namespace in {{ toJson . }}{{ end }})
    {{- end }}
{{- end }}

{{/* The kubelet runs a static pod from its file, so refusing the API server's copy would only hide it. */}}
{{- define "op-injector.guard.notStaticCondition" -}}
- name: is-no-static-pod
  expression: >-
    !('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))
{{- end }}

{{- if .Values.warnings.enabled }}
{{- /* This also matches the usual misspellings of the prefix, such as operator.onepassword.io. */}}
{{- $ourPrefix := "(?i)(1|one)pass?word[.].*/" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "op-injector.webhookConfigurationMetadata" . | nindent 2 }}
webhooks:
  - name: warn.op-injector.internal
    {{- include "op-injector.webhookCommonFields" (dict "root" . "path" "/warn") | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: {{ int .Values.warnings.timeoutSeconds }}
    rules:
      {{- include "op-injector.newPodsRule" . | nindent 6 }}
      {{- include "op-injector.workloadRules" . | nindent 6 }}
    matchConditions:
      - name: has-our-keys
        expression: >-
          [
          object.metadata,
          object.?spec.?template.?metadata.orValue({}),
          object.?spec.?jobTemplate.?metadata.orValue({}),
          object.?spec.?jobTemplate.?spec.?template.?metadata.orValue({})
          ].exists(metadata,
          metadata.?annotations.orValue({}).exists(key, key.matches('{{ $ourPrefix }}')) ||
          metadata.?labels.orValue({}).exists(key, key.matches('{{ $ourPrefix }}')))
      {{- /* Nobody reads a warning about an object that a controller creates, or that is being deleted. */}}
      - name: has-a-reader
        expression: >-
          !has(object.metadata.deletionTimestamp) &&
          !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false))
      {{- /* The mutating webhook has already warned about a pod that it injected. */}}
      - name: unseen-by-the-injector
        expression: >-
          request.kind.kind != 'Pod' ||
          !('operator.1password.io/status' in object.metadata.?annotations.orValue({})) || !(
          {{- include "op-injector.hasInjectKeyExpression" . | nindent 10 }})
{{- end }}

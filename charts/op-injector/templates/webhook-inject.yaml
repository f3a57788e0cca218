apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "op-injector.webhookConfigurationMetadata" . | nindent 2 }}
webhooks:
  - name: inject.op-injector.internal
    {{- include "op-injector.webhookCommonFields" (dict "root" . "path" "/inject") | nindent 4 }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ int .Values.webhook.timeoutSeconds }}
    reinvocationPolicy: {{ .Values.webhook.reinvocationPolicy }}
    rules:
      {{- include "op-injector.newPodsRule" . | nindent 6 }}
    matchConditions:
      - name: asks-for-injection
        expression: >-
          {{- include "op-injector.hasInjectKeyExpression" . | nindent 10 }}
      {{- with .Values.webhook.matchConditions }}
      {{- toYaml . | nindent 6 }}
      {{- end }}

{{- if eq .Values.tls.mode "cert-manager" }}
{{- $name := include "op-injector.name" . }}
{{- if not .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-self-signed
  labels:
    {{- include "op-injector.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ $name }}-root
  labels:
    {{- include "op-injector.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: op-injector
  secretName: {{ $name }}-root
  duration: 87600h
  {{- /* The CA keeps its key when it is renewed, so the certificates that it signed stay valid. */}}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed, kind: Issuer, group: cert-manager.io}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-root
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
spec:
  secretName: {{ include "op-injector.tlsSecretName" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  usages: [digital signature, key encipherment, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" $name "kind" "Issuer" "group" "cert-manager.io") | toJson }}
{{- end }}

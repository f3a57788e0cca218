{{/* The server's flags, as variables. Empty ones are left out. */}}
{{- define "op-injector.env" -}}
{{- $injector := .Values.injector }}
{{- $init := .Values.init }}
{{- $registry := .Values.registry }}
{{- $tls := .Values.tls }}
{{- $defaults := dict }}
{{- range $name, $value := .Values.defaults }}{{ $_ := set $defaults $name (include "op-injector.text" $value) }}{{ end }}
{{- $mirrors := list }}
{{- range $host, $url := $registry.mirrors }}{{ $mirrors = append $mirrors (printf "%s=%s" $host $url) }}{{ end }}
{{- $flags := dict
  "NAME" (include "op-injector.name" .)
  "LISTEN" (printf ":%d" (int $injector.targetPort))
  "ADMIN_LISTEN" (printf ":%d" (int $injector.adminPort))
  "LOG_FORMAT" $injector.logFormat
  "LOG_LEVEL" $injector.logLevel
  "SHUTDOWN_DELAY" (printf "%ds" (int $injector.shutdownDelaySeconds))
  "NAMESPACE_OPT_IN" (toJson .Values.namespaces.optIn)
  "ALWAYS_NAMESPACES" (join "," .Values.namespaces.always)
  "DEFAULTS" (toJson $defaults)
  "OP_IMAGE_REPOSITORY" .Values.op.imageRepository
  "OP_IMAGE_PULL_POLICY" .Values.op.imagePullPolicy
  "INIT_IMAGE" ($init.image | default (include "op-injector.image" .))
  "INIT_IMAGE_PULL_POLICY" ($init.imagePullPolicy | default $injector.imagePullPolicy)
  "INIT_IMAGE_PULL_SECRETS" (join "," $init.imagePullSecrets)
  "INIT_RUN_AS_USER" (include "op-injector.text" $init.runAsUser | default "inherit")
  "INIT_RESOURCES" (empty $init.resources | ternary "" (toJson $init.resources))
  "INIT_CA_CONFIG_MAP" $init.caConfigMap
  "REGISTRY_MIRROR" (join "," $mirrors)
  "INSECURE_REGISTRY" (join "," $registry.insecure)
  "ALLOWED_REGISTRY" (join "," $registry.allowed)
  "REGISTRY_CACHE_LIFETIME" $registry.cacheLifetime
  "REGISTRY_CA_FILE" (empty $registry.caBundle | ternary "" "/etc/op-injector/registry-ca/ca.crt")
  "DOCKER_CONFIG_FILE" (empty $registry.dockerConfigSecret | ternary "" "/etc/op-injector/docker/.dockerconfigjson")
  "PULL_SECRET_NAMESPACES" (join "," $registry.pullSecrets.namespaces)
  "PULL_SECRETS_EVERYWHERE" ($registry.pullSecrets.allNamespaces | ternary "true" "")
}}
{{- if eq $tls.mode "self" }}
{{- $_ := set $flags "CA_LIFETIME" $tls.caLifetime }}
{{- else }}
{{- $_ := set $flags "TLS_CERT_FILE" "/etc/op-injector/tls/tls.crt" }}
{{- $_ := set $flags "TLS_KEY_FILE" "/etc/op-injector/tls/tls.key" }}
{{- end }}
{{- if $tls.clientAuth.enabled }}
{{- $_ := set $flags "CLIENT_CA_FILE" "/etc/op-injector/client-ca/ca.crt" }}
{{- $_ := set $flags "CLIENT_NAMES" (join "," $tls.clientAuth.names) }}
{{- end }}
{{- $own := dict }}
{{- range $injector.customEnvVars }}{{ $_ := set $own .name true }}{{ end }}
{{- range $name, $value := $flags }}
{{- if and $value (not (hasKey $own (print "OP_INJECTOR_" $name))) }}
- name: OP_INJECTOR_{{ $name }}
  value: {{ replace "$" "$$" $value | quote }}
{{- end }}
{{- end }}
{{- if and $registry.dockerConfigSecret (not (hasKey $own "PATH")) }}
- name: PATH
  value: /helpers
{{- end }}
{{- range $injector.customEnvVars }}
- name: {{ quote .name }}
  {{- if .valueFrom }}
  valueFrom: {{ toJson .valueFrom }}
  {{- else }}
  value: {{ include "op-injector.text" .value | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The env of the webhook's container. Each flag of `op-injector serve` has a variable. */}}
{{- define "op-injector.webhook.env" -}}
{{- $injector := .Values.injector }}
{{- $init := .Values.init }}
{{- $registry := .Values.registry }}
{{- $tls := .Values.tls }}
{{- $defaults := dict }}
{{- range $name, $value := .Values.defaults }}{{ $_ := set $defaults $name (include "op-injector.scalarToString" $value) }}{{ end }}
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
  "RESTARTER_NAMESPACES" (empty (.Values.restarter).enabled | ternary "" (join "," (.Values.restarter).namespaces | default "*"))
  "DEFAULTS" (toJson $defaults)
  "OP_IMAGE_REPOSITORY" .Values.op.imageRepository
  "OP_IMAGE_PULL_POLICY" .Values.op.imagePullPolicy
  "INIT_IMAGE" ($init.image | default (include "op-injector.image" .))
  "INIT_IMAGE_PULL_POLICY" ($init.imagePullPolicy | default $injector.imagePullPolicy)
  "INIT_IMAGE_PULL_SECRETS" (join "," $init.imagePullSecrets)
  "INIT_RUN_AS_USER" (include "op-injector.scalarToString" $init.runAsUser | default "inherit")
  "INIT_RESOURCES" (empty $init.resources | ternary "" (toJson $init.resources))
  "REFRESH_RESOURCES" (empty (.Values.refresh).resources | ternary "" (toJson (.Values.refresh).resources))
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
{{- if (.Values.gateway).enabled }}
{{- $_ := set $flags "GATEWAY" (include "op-injector.gateway.name" .) }}
{{- end }}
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
{{- $variables := dict }}
{{- range $name, $value := $flags }}{{ $_ := set $variables (print "OP_INJECTOR_" $name) $value }}{{ end }}
{{- if $registry.dockerConfigSecret }}{{ $_ := set $variables "PATH" "/helpers" }}{{ end }}
{{- include "op-injector.envEntries" (dict "variables" $variables "custom" $injector.customEnvVars) }}
{{- end }}

{{/*
The entries of a container's env. The argument is a dict with these keys:

  variables  The chart's variables, by name. A variable with an empty value is left out. `$` is
             doubled, so that the kubelet does not expand `$(NAME)` in a value.
  custom     The user's customEnvVars. Each entry replaces the chart's variable of the same name.
*/}}
{{- define "op-injector.envEntries" -}}
{{- $customNames := dict }}
{{- range .custom }}{{ $_ := set $customNames .name true }}{{ end }}
{{- range $name, $value := .variables }}
{{- if and $value (not (hasKey $customNames $name)) }}
- name: {{ $name }}
  value: {{ replace "$" "$$" $value | quote }}
{{- end }}
{{- end }}
{{- range .custom }}
- name: {{ quote .name }}
  {{- if .valueFrom }}
  valueFrom: {{ toJson .valueFrom }}
  {{- else }}
  value: {{ include "op-injector.scalarToString" .value | quote }}
  {{- end }}
{{- end }}
{{- end }}

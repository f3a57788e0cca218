{{- $injector := .Values.injector }}
{{- $name := include "op-injector.name" . }}
{{- if and $injector.hostNetwork (eq (int $injector.targetPort) 10250) }}
{{- fail "With injector.hostNetwork, port 10250 is the kubelet's. Set injector.targetPort to a free port, such as 10260." }}
{{- end }}
{{- if eq (int $injector.targetPort) (int $injector.adminPort) }}
{{- fail "injector.targetPort and injector.adminPort must differ." }}
{{- end }}
{{- $labels := include "op-injector.labels" . | fromYaml }}
{{- /* Each is mounted at /etc/op-injector/<its name>. */}}
{{- $volumes := list }}
{{- if ne .Values.tls.mode "self" }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" (include "op-injector.tlsSecret" .))) }}
{{- end }}
{{- with .Values.tls.clientAuth }}
{{- if .enabled }}
{{- $volumes = append $volumes (dict "name" "client-ca" "configMap" (dict "name" .caConfigMap "items" (list (dict "key" .caKey "path" "ca.crt")))) }}
{{- end }}
{{- end }}
{{- $annotations := deepCopy ($injector.podAnnotations | default dict) }}
{{- with .Values.registry.caBundle }}
{{- $volumes = append $volumes (dict "name" "registry-ca" "configMap" (dict "name" (print $name "-registry-ca"))) }}
{{- $_ := set $annotations "op-injector.internal/registry-ca" (sha256sum .) }}
{{- end }}
{{- with .Values.registry.dockerConfigSecret }}
{{- $volumes = append $volumes (dict "name" "docker" "secret" (dict "secretName" .)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: {{ quote $name }}
  labels:
    {{- merge (dict) $labels ($injector.labels | default dict) | toYaml | nindent 4 }}
  {{- with $injector.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  replicas: {{ int $injector.replicas }}
  selector:
    matchLabels:
      app: {{ quote $name }}
  strategy:
    rollingUpdate:
      {{- /* A host's port cannot be shared, so there a replica must be able to go first. */}}
      maxUnavailable: {{ and $injector.hostNetwork (gt (int $injector.replicas) 1) | ternary 1 0 }}
      maxSurge: 1
  template:
    metadata:
      labels:
        {{- merge (dict "op-injector.internal/self" "true") $labels ($injector.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $injector.shutdownDelaySeconds 35 }}
      {{- with include "op-injector.pullSecrets" . }}
      {{- trim . | nindent 6 }}
      {{- end }}
      {{- if $injector.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with $injector.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $injector.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      nodeSelector:
        {{- include "op-injector.nodeSelector" . | nindent 8 }}
      {{- with $injector.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $injector.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with $injector.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app: {{ quote $name }}
        {{- end }}
        {{- end }}
      {{- with $injector.extraInitContainers }}
      initContainers:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ quote $name }}
          image: {{ include "op-injector.image" . | quote }}
          imagePullPolicy: {{ $injector.imagePullPolicy }}
          args: [serve]
          env:
            {{- include "op-injector.env" . | trim | nindent 12 }}
          ports:
            - name: https
              containerPort: {{ int $injector.targetPort }}
            - name: admin
              containerPort: {{ int $injector.adminPort }}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          {{- with $injector.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $injector.securityContext }}
          securityContext:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if or $volumes $injector.extraVolumeMounts }}
          volumeMounts:
            {{- range $volumes }}
            - {name: {{ .name }}, mountPath: /etc/op-injector/{{ .name }}, readOnly: true}
            {{- end }}
            {{- with $injector.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
      {{- with concat $volumes ($injector.extraVolumes | default list) }}
      volumes:
        {{- toYaml . | nindent 8 }}
      {{- end }}

{{- if (.Values.gateway).enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "op-injector.gateway.namespacedMetadata" . | nindent 2 }}
spec:
  selector:
    app: {{ include "op-injector.gateway.name" . | quote }}
  ports:
    {{- /* Pods are given the first port. It is not 443, so that a service mesh can exempt it alone. */}}
    - {name: https, port: 8443, targetPort: https}
    - {name: admin, port: 8080, targetPort: admin}
{{- end }}

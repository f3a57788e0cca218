{{- if (.Values.restarter).enabled }}
apiVersion: v1
kind: Service
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "op-injector.restarter.nameAndLabels" . | nindent 2 }}
spec:
  selector:
    app: {{ include "op-injector.restarter.name" . | quote }}
  ports:
    - {name: admin, port: 8080, targetPort: admin}
{{- end }}

apiVersion: v1
kind: Service
metadata:
  {{- include "op-injector.namespacedMetadata" . | nindent 2 }}
spec:
  selector:
    app: {{ include "op-injector.name" . | quote }}
  ports:
    - name: https
      port: {{ int .Values.injector.port }}
      targetPort: https
    - name: admin
      port: {{ int .Values.injector.adminPort }}
      targetPort: admin

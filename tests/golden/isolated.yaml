apiVersion: v1
kind: Pod
metadata:
  name: isolated
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: isolated
    operator.1password.io/file.tls.key: op://prod/tls/key
spec:
  containers:
    - name: app
      image: app
      command: [/app]
      args: [--password=$(PASSWORD)]
      envFrom: [{configMapRef: {name: settings}}]
      env:
        - {name: OP_SERVICE_ACCOUNT_TOKEN, valueFrom: {secretKeyRef: {name: op, key: token}}}
        - {name: PASSWORD, value: "op://prod/db/password"}
        - {name: URL, value: "postgres://app:$(PASSWORD)@$(HOST)/app"}
      readinessProbe: {exec: {command: [/ready]}}
      lifecycle: {preStop: {exec: {command: [/stop]}}}
    - {name: istio-proxy, image: proxy}

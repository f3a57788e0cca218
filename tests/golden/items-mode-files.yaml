# Only a wrapper can set variables.
apiVersion: v1
kind: Pod
metadata:
  name: items-mode-files
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: files
    operator.1password.io/env-from-item: op://shop/db
spec:
  containers:
  - {name: app, image: app, command: [/app, "--port=$(DB_PORT)"]}

# A field is no item.
apiVersion: v1
kind: Pod
metadata:
  name: items-field
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: isolated
    operator.1password.io/env-from-item: op://shop/db/password
spec:
  containers:
  - {name: app, image: app, command: [/app, "--port=$(DB_PORT)"]}

# Beside the Operator's own keys.
apiVersion: v1
kind: Pod
metadata:
  name: items
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: isolated
    operator.1password.io/env-from-item: vaults/Shop/items/db?prefix=DB_
    operator.1password.io/files-from-item: op://${STAGE}/tls
    operator.1password.io/item-path: vaults/Shop/items/db
    operator.1password.io/item-name: db
    operator.1password.io/auto-restart: "true"
spec:
  containers:
  - {name: app, image: app, command: [/app, "--port=$(DB_PORT)"]}

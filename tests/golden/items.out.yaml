# op-injector: container "app": it has $STAGE in an item's name, which is not filled; write $(STAGE)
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
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    - --port=$(DB_PORT)
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
    env:
    - name: OP_LAUNCH_0_DB_PORT
      value: $(DB_PORT)
    - name: OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[1,[7,\"OP_LAUNCH_0_DB_PORT\"]]]}"
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - emptyDir:
      medium: Memory
    name: op-secrets-app
  initContainers:
  - command:
    - /op-launch
    - install
    - /op/bin/
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: copy-op-launch
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 999
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
    - mountPath: /op/work/
      name: op-fetch-work
  - command:
    - /op/bin/op-launch
    - fetch
    image: docker.io/1password/op:2
    imagePullPolicy: IfNotPresent
    name: op-fetch-app
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 999
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /etc/passwd
      name: op-fetch-work
      readOnly: true
      subPath: passwd
    - mountPath: /op/secrets/app
      name: op-secrets-app
    env:
    - name: OP_LAUNCH_app_0_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_app_1_OP_LAUNCH_0_DB_PORT
      value: $(DB_PORT)
    - name: OP_LAUNCH_app_2_OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[1,[7,\"OP_LAUNCH_0_DB_PORT\"]]]}"
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":2,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":true,\"composed\":[[1,[\"DB_PORT\"]]],\"fromSecrets\":[0],\"files\":{\"mode\":292,\"items\":[\"op://$${STAGE}/tls\"]},\"envItems\":[\"vaults/Shop/items/db?prefix=DB_\"]}]}"

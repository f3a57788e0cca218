apiVersion: v1
kind: Pod
metadata:
  name: order-mixed-modes
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/service-account-secret: op
    operator.1password.io/exclude: first
    migrate.operator.1password.io/mode: isolated
    web.operator.1password.io/mode: files
    web.operator.1password.io/file.key: op://v/i/key
    operator.1password.io/status: injected
spec:
  initContainers:
  - name: first
    image: first
    command:
    - /first
    env: []
  - command:
    - cp
    - /usr/local/bin/op
    - /op/bin/
    image: docker.io/1password/op:2
    imagePullPolicy: IfNotPresent
    name: copy-op-bin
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
    name: op-fetch-migrate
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
    - mountPath: /op/secrets/migrate
      name: op-secrets-migrate
    - mountPath: /op/secrets/web
      name: op-secrets-web
    env:
    - name: OP_LAUNCH_migrate_0_A
      value: op://v/i/a
    - name: OP_LAUNCH_migrate_1_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_web_0_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"migrate\",\"values\":true,\"fromSecrets\":[1]},{\"name\":\"web\",\"values\":false,\"fromSecrets\":[0],\"files\":{\"mode\":292,\"references\":{\"key\":\"op://v/i/key\"}}}]}"
  - name: migrate
    image: migrate
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /migrate
    env:
    - name: A
      value: op://v/i/a
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-migrate
      readOnly: true
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op
    - run
    - --
    - /app
    env:
    - name: A
      value: op://v/i/a
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/app
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
  - name: web
    image: web
    command:
    - /web
    env: []
    volumeMounts:
    - mountPath: /op/secrets/
      name: op-secrets-web
      readOnly: true
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - emptyDir:
      medium: Memory
    name: op-secrets-migrate
  - emptyDir:
      medium: Memory
    name: op-secrets-web
  - emptyDir:
      medium: Memory
    name: op-state

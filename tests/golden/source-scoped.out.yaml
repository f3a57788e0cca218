apiVersion: v1
kind: Pod
metadata:
  name: source-scoped
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/service-account-secret: op
    operator.1password.io/env.X: pod
    web.operator.1password.io/env.X: scoped
    operator.1password.io/status: injected
spec:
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
    - name: X
      value: pod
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
    - /op/bin/op
    - run
    - --
    - /web
    env:
    - name: A
      value: op://v/i/a
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: X
      value: scoped
    - name: OP_CONFIG_DIR
      value: /op/state/web
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-state
  initContainers:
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

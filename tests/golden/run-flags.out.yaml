apiVersion: v1
kind: Pod
metadata:
  name: run-flags
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/masking: "false"
    operator.1password.io/env-file: /a.env, /$(b).env
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op
    - run
    - --env-file
    - /a.env
    - --env-file
    - /$$(b).env
    - --no-masking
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

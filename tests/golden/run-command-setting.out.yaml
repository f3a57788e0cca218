apiVersion: v1
kind: Pod
metadata:
  name: run-command-setting
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/command: "[\"/app\", \"--serve\"]"
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    args:
    - -v
    command:
    - /op/bin/op
    - run
    - --
    - /app
    - --serve
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
    env:
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/app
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

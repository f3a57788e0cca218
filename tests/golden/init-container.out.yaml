apiVersion: v1
kind: Pod
metadata:
  name: init-container
  annotations:
    operator.1password.io/inject: migrate
    operator.1password.io/service-account-secret: op
    operator.1password.io/status: injected
spec:
  initContainers:
  - name: wait
    image: app
    command:
    - /wait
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
  - name: migrate
    image: app
    command:
    - /op/bin/op
    - run
    - --
    - /migrate
    args:
    - up
    env:
    - name: PASSWORD
      value: op://prod/db/password
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/migrate
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
  containers:
  - name: web
    image: app
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-state

# op-injector: container "app": both kinds of credentials are set and Connect is used; remove annotation "operator.1password.io/service-account-secret"
apiVersion: v1
kind: Pod
metadata:
  name: credentials-both
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/connect-secret: c
    operator.1password.io/connect-host: http://c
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
    - name: OP_CONNECT_HOST
      value: http://c
    - name: OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: c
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

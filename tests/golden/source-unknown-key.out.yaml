# op-injector: annotation "operator.1password.io/envs.X" is not a setting; did you mean "env.X"?
# op-injector: annotation "operator.1password.io/verison" is not a setting; did you mean "version"?
# op-injector: annotation "app.operator.1password.io/exclude" cannot be scoped to a container; use operator.1password.io/exclude
# op-injector: annotation "apq.operator.1password.io/mode" names no container; did you mean "app"?
apiVersion: v1
kind: Pod
metadata:
  name: source-unknown-key
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/verison: "2"
    operator.1password.io/envs.X: a
    apq.operator.1password.io/mode: run
    app.operator.1password.io/exclude: x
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

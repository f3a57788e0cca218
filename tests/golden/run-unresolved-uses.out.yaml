# op-injector: container "app": $(A) in env "URL" gives the reference, not the secret; use mode isolated
# op-injector: container "app": env "B" has a reference inside other text; that needs mode isolated and the form {{ op://... }}
# op-injector: container "app": $(A) in command or args gives the reference, not the secret; use mode isolated
# op-injector: container "app": livenessProbe sees the reference in A, not the secret; use mode isolated
apiVersion: v1
kind: Pod
metadata:
  name: run-unresolved-uses
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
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
    - name: URL
      value: db://u:$(A)@h
    - name: B
      value: x {{ op://v/i/b }}
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/app
    args:
    - --password=$(A)
    livenessProbe:
      exec:
        command:
        - sh
        - -c
        - check $A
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

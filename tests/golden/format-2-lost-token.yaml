# The only token was in the lost fetch.
apiVersion: v1
kind: Pod
metadata:
  name: format-2-lost-token
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: isolated
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    command: [/op/bin/op-launch, exec, --, /app]
    env:
    - {name: A, value: 'op://v/i/a'}
    volumeMounts:
    - {mountPath: /op/bin/, name: op-bin, readOnly: true}
    - {mountPath: /op/secrets/, name: op-secrets-app, readOnly: true}
  volumes:
  - emptyDir: {medium: Memory}
    name: op-bin
  - emptyDir: {medium: Memory}
    name: op-fetch-work
  - emptyDir: {medium: Memory}
    name: op-secrets-app
  initContainers:
  - command: [/op-launch, install, /op/bin/]
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: copy-op-launch
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 999
      seccompProfile: {type: RuntimeDefault}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - {mountPath: /op/bin/, name: op-bin}
    - {mountPath: /op/work/, name: op-fetch-work}

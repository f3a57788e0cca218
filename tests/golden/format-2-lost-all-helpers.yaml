# The helpers are made anew.
apiVersion: v1
kind: Pod
metadata:
  name: format-2-lost-all-helpers
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: isolated
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    command: [/op/bin/op-launch, exec, --, /app]
    env:
    - {name: A, value: 'op://v/i/a'}
    - {name: OP_LAUNCH_LAYOUT, value: '{"version":1,"env":[],"args":[[1,["A"]]]}'}
    args: [$(A)]
    readinessProbe:
      exec:
        command: [/op/bin/op-launch, exec, --, /ready]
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

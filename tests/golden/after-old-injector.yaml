# As the old injector leaves a pod. It ignores init containers, so its copy must move.
apiVersion: v1
kind: Pod
metadata:
  name: old
  annotations:
    operator.1password.io/inject: app,migrate
    operator.1password.io/status: injected
    operator.1password.io/service-account-secret: op
    app.operator.1password.io/masking: "false"
spec:
  volumes: [{name: op-bin, emptyDir: {medium: Memory}}]
  initContainers:
    - {name: migrate, image: app, command: [/migrate]}
    - name: copy-op-bin
      image: 1password/op:2
      command: [sh, -c, cp /usr/local/bin/op /op/bin/]
      volumeMounts: [{name: op-bin, mountPath: /op/bin/}]
  containers:
    - name: app
      image: app
      command: [/op/bin/op, run, --, /app]
      env: [{name: OP_INTEGRATION_ID, value: K8W}]
      volumeMounts: [{name: op-bin, mountPath: /op/bin/, readOnly: true}]

# A stale status is not trusted. Sidecars, probes and unknown fields survive.
apiVersion: v1
kind: Pod
metadata:
  generateName: several-
  annotations:
    example.com/other: kept
    operator.1password.io/inject: "a, b,sidecar"
    operator.1password.io/status: injected
    operator.1password.io/version: 2-beta
    operator.1password.io/connect-secret: connect/jwt
    operator.1password.io/connect-host: http://connect:8080
    b.operator.1password.io/masking: "False"
    b.operator.1password.io/env-file: /config/a.env, /config/$b.env
    b.operator.1password.io/command: '["/b", "$(PORT)"]'
spec:
  fieldFromTheFuture: {kept: true}
  volumes: [{name: data, emptyDir: {}}]
  initContainers:
    - {name: sidecar, image: app, command: [/proxy], restartPolicy: Always}
  containers:
    - name: a
      image: app
      command: [/a]
      env: [{name: OP_CONFIG_DIR, value: /data/op}]
      volumeMounts: [{name: data, mountPath: /data}]
      livenessProbe: {grpc: {port: 9000}}
      resources: {limits: {cpu: 100m, memory: 32Mi}}
      securityContext: {runAsUser: 1000}
    - {name: b, image: app, args: [--serve]}
    - {name: c, image: app}

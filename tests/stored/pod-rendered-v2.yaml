apiVersion: v1
kind: Pod
metadata:
  name: rendered
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: isolated
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: op
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/render-volumes: creds
    operator.1password.io/env-from-item: op://v/db?prefix=DB_
    operator.1password.io/files-from-item: op://v/db
    operator.1password.io/status: injected
spec:
  volumes:
  - name: creds
    secret:
      secretName: creds
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - emptyDir:
      medium: Memory
    name: op-rendered-app
  - emptyDir:
      medium: Memory
    name: op-secrets-app
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    - --port=$(DB_port)
    volumeMounts:
    - name: op-rendered-app
      mountPath: /creds
      subPath: creds
      readOnly: true
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
    env:
    - name: OP_LAUNCH_0_DB_port
      value: $(DB_port)
    - name: OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[1,[7,\"OP_LAUNCH_0_DB_port\"]]]}"
  initContainers:
  - command:
    - /op-injector
    - fetch
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-fetch-app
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
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/secrets/app
      name: op-secrets-app
    - mountPath: /op/volumes/copy/app
      name: op-rendered-app
    - mountPath: /op/volumes/source/creds
      name: creds
      readOnly: true
    env:
    - name: OP_LAUNCH_app_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_app_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_app_2_OP_LAUNCH_0_DB_port
      value: $(DB_port)
    - name: OP_LAUNCH_app_3_OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[1,[7,\"OP_LAUNCH_0_DB_port\"]]]}"
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":2,\"containers\":[{\"name\":\"app\",\"values\":true,\"composed\":[[2,[\"DB_port\"]]],\"fromSecrets\":[1],\"files\":{\"mode\":292,\"items\":[\"op://v/db\"]},\"envItems\":[\"op://v/db?prefix=DB_\"],\"volumes\":[{\"name\":\"creds\",\"isSecret\":true,\"handling\":\"render\"}]}]}"

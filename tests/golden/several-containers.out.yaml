apiVersion: v1
kind: Pod
metadata:
  generateName: several-
  annotations:
    example.com/other: kept
    operator.1password.io/inject: a, b,sidecar
    operator.1password.io/status: injected
    operator.1password.io/version: 2-beta
    operator.1password.io/connect-secret: connect/jwt
    operator.1password.io/connect-host: http://connect:8080
    b.operator.1password.io/masking: "False"
    b.operator.1password.io/env-file: /config/a.env, /config/$b.env
    b.operator.1password.io/command: "[\"/b\", \"$(PORT)\"]"
spec:
  fieldFromTheFuture:
    kept: true
  volumes:
  - name: data
    emptyDir: {}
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
    image: docker.io/1password/op:2-beta
    imagePullPolicy: IfNotPresent
    name: copy-op-bin
    resources:
      limits:
        cpu: 100m
        memory: 128Mi
      requests:
        memory: 128Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1000
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
  - name: sidecar
    image: app
    command:
    - /op/bin/op
    - run
    - --
    - /proxy
    restartPolicy: Always
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
    env:
    - name: OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: jwt
          name: connect
    - name: OP_CONFIG_DIR
      value: /op/state/sidecar
  containers:
  - name: a
    image: app
    command:
    - /op/bin/op
    - run
    - --
    - /a
    env:
    - name: OP_CONFIG_DIR
      value: /data/op
    - name: OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: jwt
          name: connect
    volumeMounts:
    - name: data
      mountPath: /data
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    livenessProbe:
      grpc:
        port: 9000
    resources:
      limits:
        cpu: 100m
        memory: 32Mi
    securityContext:
      runAsUser: 1000
  - name: b
    image: app
    args:
    - --serve
    command:
    - /op/bin/op
    - run
    - --env-file
    - /config/a.env
    - --env-file
    - /config/$$b.env
    - --no-masking
    - --
    - /b
    - $(PORT)
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
    env:
    - name: OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: jwt
          name: connect
    - name: OP_CONFIG_DIR
      value: /op/state/b
  - name: c
    image: app

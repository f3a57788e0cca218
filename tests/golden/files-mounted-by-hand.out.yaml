apiVersion: v1
kind: Pod
metadata:
  name: files-mounted-by-hand
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: files
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: op
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/file.a: op://v/i/a
    operator.1password.io/status: injected
spec:
  volumes:
  - name: op-secrets-app
    emptyDir:
      medium: Memory
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  containers:
  - name: app
    image: app
    command:
    - /app
    volumeMounts:
    - name: op-secrets-app
      mountPath: /etc/a
      subPath: a
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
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
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/secrets/app
      name: op-secrets-app
    env:
    - name: OP_LAUNCH_app_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_app_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"app\",\"values\":false,\"fromSecrets\":[1],\"files\":{\"mode\":292,\"references\":{\"a\":\"op://v/i/a\"}}}]}"

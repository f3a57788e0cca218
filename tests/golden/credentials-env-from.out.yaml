apiVersion: v1
kind: Pod
metadata:
  name: credentials-env-from
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: isolated
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    env:
    - name: OP_CONNECT_TOKEN
      value: ""
    - name: OP_SERVICE_ACCOUNT_TOKEN
      value: ""
    - name: A
      value: op://v/i/a
    envFrom:
    - secretRef:
        name: op
    - prefix: DB_
      configMapRef:
        name: db
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - emptyDir:
      medium: Memory
    name: op-secrets-app
  initContainers:
  - command:
    - /op-launch
    - install
    - /op/bin/
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: copy-op-launch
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
  - command:
    - /op/bin/op-launch
    - fetch
    image: docker.io/1password/op:2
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
      readOnly: true
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /etc/passwd
      name: op-fetch-work
      readOnly: true
      subPath: passwd
    - mountPath: /op/secrets/app
      name: op-secrets-app
    env:
    - name: OP_LAUNCH_app_0_A
      value: op://v/i/a
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":true,\"envFrom\":[{\"source\":0,\"isSecret\":true},{\"source\":1,\"prefix\":\"DB_\",\"isSecret\":false}]}]}"
    envFrom:
    - secretRef:
        name: op
      prefix: OP_LAUNCH_FROM_0_
    - prefix: OP_LAUNCH_FROM_1_
      configMapRef:
        name: db

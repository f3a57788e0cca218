apiVersion: v1
kind: Pod
metadata:
  name: resolver-mixed
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: isolated
    a.operator.1password.io/resolver: connect
    a.operator.1password.io/connect-secret: connect
    a.operator.1password.io/connect-host: http://connect:8080
    b.operator.1password.io/service-account-secret: op
    operator.1password.io/status: injected
spec:
  containers:
  - name: a
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    resources:
      limits:
        cpu: 100m
        memory: 24Mi
    env:
    - name: A
      value: op://v/i/a
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-a
      readOnly: true
  - name: b
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    resources:
      limits:
        cpu: 100m
        memory: 24Mi
    env:
    - name: A
      value: op://v/i/a
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-b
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
    name: op-secrets-a
  - emptyDir:
      medium: Memory
    name: op-secrets-b
  initContainers:
  - command:
    - /op-launch
    - install
    - /op/bin/
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: copy-op-launch
    resources:
      limits:
        cpu: 100m
        memory: 24Mi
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
    - /op-injector
    - fetch
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-fetch-a
    resources:
      limits:
        cpu: 100m
        memory: 24Mi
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
    - mountPath: /op/secrets/a
      name: op-secrets-a
    env:
    - name: OP_LAUNCH_a_0_A
      value: op://v/i/a
    - name: OP_LAUNCH_a_1_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_a_2_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: connect
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"a\",\"values\":true,\"fromSecrets\":[2]}]}"
  - command:
    - /op/bin/op-launch
    - fetch
    image: docker.io/1password/op:2
    imagePullPolicy: IfNotPresent
    name: op-fetch-b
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
    - mountPath: /op/secrets/b
      name: op-secrets-b
    env:
    - name: OP_LAUNCH_b_0_A
      value: op://v/i/a
    - name: OP_LAUNCH_b_1_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"b\",\"values\":true,\"fromSecrets\":[1]}]}"

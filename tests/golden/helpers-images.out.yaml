apiVersion: v1
kind: Pod
metadata:
  name: helpers-images
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/service-account-secret: op
    web.operator.1password.io/mode: isolated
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
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/app
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
  - name: web
    image: web
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /web
    env:
    - name: A
      value: op://v/i/a
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-web
      readOnly: true
  imagePullSecrets:
  - name: own
  - name: ours
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - emptyDir:
      medium: Memory
    name: op-secrets-web
  - emptyDir:
      medium: Memory
    name: op-state
  initContainers:
  - command:
    - cp
    - /usr/local/bin/op
    - /op/bin/
    image: mirror.example/op:2
    imagePullPolicy: Always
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
  - command:
    - /op-launch
    - install
    - /op/bin/
    image: mirror.example/injector:1
    imagePullPolicy: Never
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
    image: mirror.example/op:2
    imagePullPolicy: Always
    name: op-fetch-web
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
    - mountPath: /op/secrets/web
      name: op-secrets-web
    env:
    - name: OP_LAUNCH_web_0_A
      value: op://v/i/a
    - name: OP_LAUNCH_web_1_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"web\",\"values\":true,\"fromSecrets\":[1]}]}"

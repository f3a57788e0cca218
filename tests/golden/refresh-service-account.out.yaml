# op-injector: container "app": a refresh every 2h costs each pod 36 or more requests a day, and the account may have only 1,000
apiVersion: v1
kind: Pod
metadata:
  name: refresh-service-account
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: files
    operator.1password.io/service-account-secret: op/key
    operator.1password.io/file.a: op://v/i/a
    operator.1password.io/refresh: 2h
    operator.1password.io/status: injected
spec:
  containers:
  - name: app
    image: app
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
    volumeMounts:
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
      subPath: current
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - secret:
      items:
      - key: key
        path: token
      optional: true
      secretName: op
    name: op-refresh-token-app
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
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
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
    resources:
      limits:
        cpu: "1"
        memory: 1Gi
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
    - name: OP_LAUNCH_app_0_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: key
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":false,\"fromSecrets\":[0],\"files\":{\"mode\":292,\"references\":{\"a\":\"op://v/i/a\"}},\"refresh\":{\"seconds\":7200}}]}"
  - command:
    - /op/bin/op-launch
    - refresh
    - /op/bin/op-launch
    image: docker.io/1password/op:2
    imagePullPolicy: IfNotPresent
    name: op-refresh
    resources:
      limits:
        cpu: 50m
        memory: 128Mi
      requests:
        cpu: 50m
        memory: 128Mi
    restartPolicy: Always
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
    - mountPath: /op/volumes/token/app
      name: op-refresh-token-app
      readOnly: true
    env:
    - name: OP_LAUNCH_app_0_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: key
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":false,\"fromSecrets\":[0],\"files\":{\"mode\":292,\"references\":{\"a\":\"op://v/i/a\"}},\"refresh\":{\"seconds\":7200,\"token\":\"OP_SERVICE_ACCOUNT_TOKEN\"}}]}"

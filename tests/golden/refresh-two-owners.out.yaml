# op-injector: container "one": it shares its uid and the pod's processes with op-refresh, so it can read the token; share no processes
# op-injector: container "two": it shares its uid and the pod's processes with op-refresh, so it can read the token; share no processes
apiVersion: v1
kind: Pod
metadata:
  name: refresh-two-owners
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: files
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: op
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/file.a: op://v/i/a
    operator.1password.io/file-mode: "0400"
    operator.1password.io/refresh: 1m
    operator.1password.io/status: injected
spec:
  shareProcessNamespace: true
  containers:
  - name: one
    image: app
    securityContext:
      runAsUser: 1001
    resources:
      limits:
        cpu: "1"
    volumeMounts:
    - mountPath: /op/secrets/
      name: op-secrets-one
      readOnly: true
      subPath: current
  - name: two
    image: app
    securityContext:
      runAsUser: 1002
    volumeMounts:
    - mountPath: /op/secrets/
      name: op-secrets-two
      readOnly: true
      subPath: current
  volumes:
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - secret:
      items:
      - key: token
        path: token
      optional: true
      secretName: op
    name: op-refresh-token-one
  - secret:
      items:
      - key: token
        path: token
      optional: true
      secretName: op
    name: op-refresh-token-two
  - emptyDir:
      medium: Memory
    name: op-secrets-one
  - emptyDir:
      medium: Memory
    name: op-secrets-two
  initContainers:
  - command:
    - /op-injector
    - fetch
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-fetch-one
    resources:
      limits:
        cpu: "1"
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1001
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/secrets/one
      name: op-secrets-one
    env:
    - name: OP_LAUNCH_one_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_one_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"one\",\"values\":false,\"fromSecrets\":[1],\"files\":{\"mode\":256,\"references\":{\"a\":\"op://v/i/a\"}},\"refresh\":{\"seconds\":60}}]}"
  - command:
    - /op-injector
    - fetch
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-fetch-two
    resources:
      limits:
        cpu: "1"
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1002
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/secrets/two
      name: op-secrets-two
    env:
    - name: OP_LAUNCH_two_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_two_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"two\",\"values\":false,\"fromSecrets\":[1],\"files\":{\"mode\":256,\"references\":{\"a\":\"op://v/i/a\"}},\"refresh\":{\"seconds\":60}}]}"
  - command:
    - /op-launch
    - refresh
    - /op-injector
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-refresh
    resources:
      limits:
        cpu: 5m
        memory: 80Mi
      requests:
        cpu: 5m
        memory: 80Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1001
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/secrets/one
      name: op-secrets-one
    - mountPath: /op/volumes/token/one
      name: op-refresh-token-one
      readOnly: true
    env:
    - name: OP_LAUNCH_one_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_one_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"one\",\"values\":false,\"fromSecrets\":[1],\"files\":{\"mode\":256,\"references\":{\"a\":\"op://v/i/a\"}},\"refresh\":{\"seconds\":60,\"token\":\"OP_CONNECT_TOKEN\"}}]}"
  - command:
    - /op-launch
    - refresh
    - /op-injector
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-refresh-two
    resources:
      limits:
        cpu: 5m
        memory: 80Mi
      requests:
        cpu: 5m
        memory: 80Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1002
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/secrets/two
      name: op-secrets-two
    - mountPath: /op/volumes/token/two
      name: op-refresh-token-two
      readOnly: true
    env:
    - name: OP_LAUNCH_two_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_two_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"two\",\"values\":false,\"fromSecrets\":[1],\"files\":{\"mode\":256,\"references\":{\"a\":\"op://v/i/a\"}},\"refresh\":{\"seconds\":60,\"token\":\"OP_CONNECT_TOKEN\"}}]}"

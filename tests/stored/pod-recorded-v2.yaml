apiVersion: v1
kind: Pod
metadata:
  name: isolated
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: isolated
    operator.1password.io/file.tls.key: op://prod/tls/key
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
    args:
    - --password=$(PASSWORD)
    envFrom:
    - configMapRef:
        name: settings
    env:
    - name: OP_CONNECT_TOKEN
      value: ""
    - name: OP_SERVICE_ACCOUNT_TOKEN
      value: ""
    - name: PASSWORD
      value: op://prod/db/password
    - name: OP_LAUNCH_0_HOST
      value: $(HOST)
    - name: URL
      value: postgres://app:$(PASSWORD)@$(HOST)/app
    - name: OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[[\"URL\",[15,\"PASSWORD\",1,\"OP_LAUNCH_0_HOST\",4]]],\"args\":[[1,[11,\"PASSWORD\"]]]}"
    readinessProbe:
      exec:
        command:
        - /op/bin/op-launch
        - exec
        - --
        - /ready
    lifecycle:
      preStop:
        exec:
          command:
          - /op/bin/op-launch
          - exec
          - --
          - /stop
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
  - name: istio-proxy
    image: proxy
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
    - name: OP_LAUNCH_app_0_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          name: op
          key: token
    - name: OP_LAUNCH_app_1_PASSWORD
      value: op://prod/db/password
    - name: OP_LAUNCH_app_2_OP_LAUNCH_0_HOST
      value: $(HOST)
    - name: OP_LAUNCH_app_3_URL
      value: postgres://app:$(PASSWORD)@$(HOST)/app
    - name: OP_LAUNCH_app_4_OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[[\"URL\",[15,\"PASSWORD\",1,\"OP_LAUNCH_0_HOST\",4]]],\"args\":[[1,[11,\"PASSWORD\"]]]}"
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":true,\"envFrom\":[{\"source\":0,\"isSecret\":false}],\"composed\":[[2,[\"HOST\"]],[3,[15,\"PASSWORD\",1,\"HOST\",4]]],\"fromSecrets\":[0],\"files\":{\"mode\":292,\"references\":{\"tls.key\":\"op://prod/tls/key\"}}}]}"
    envFrom:
    - configMapRef:
        name: settings
      prefix: OP_LAUNCH_FROM_0_

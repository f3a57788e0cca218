# op-injector: container "app": volume "config" is not refreshed, as a subPath mount never updates; mount all of it
apiVersion: v1
kind: Pod
metadata:
  name: refresh-connect
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: isolated
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: op
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/refresh: 5m
    operator.1password.io/refresh-signal: sighup
    operator.1password.io/render-volumes: tls, config
    app.operator.1password.io/file.a: op://$(VAULT)/i/a
    operator.1password.io/status: injected
spec:
  initContainers:
  - command:
    - /op-injector
    - fetch
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-fetch-migrate
    resources:
      requests:
        cpu: 100m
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
    - mountPath: /op/secrets/migrate
      name: op-secrets-migrate
    - mountPath: /op/secrets/app
      name: op-secrets-app
    - mountPath: /op/secrets/env-only
      name: op-secrets-env-only
    - mountPath: /op/volumes/copy/migrate
      name: op-rendered-migrate
    - mountPath: /op/volumes/copy/app
      name: op-rendered-app
    - mountPath: /op/volumes/source/config
      name: config
      readOnly: true
    - mountPath: /op/volumes/source/tls
      name: tls
      readOnly: true
    env:
    - name: OP_LAUNCH_migrate_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_migrate_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_app_0_VAULT
      value: v
    - name: OP_LAUNCH_app_1_A
      value: op://v/i/a
    - name: OP_LAUNCH_app_2_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_app_3_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_app_4_OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[5,[\"A\"]]]}"
    - name: OP_LAUNCH_env-only_0_A
      value: op://v/i/a
    - name: OP_LAUNCH_env-only_1_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_env-only_2_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"migrate\",\"values\":true,\"fromSecrets\":[1],\"volumes\":[{\"name\":\"tls\",\"isSecret\":true,\"handling\":\"render\"}]},{\"name\":\"app\",\"values\":true,\"fromSecrets\":[3],\"files\":{\"mode\":292,\"references\":{\"a\":\"op://$$(VAULT)/i/a\"}},\"volumes\":[{\"name\":\"config\",\"isSecret\":false,\"handling\":\"render\",\"paths\":[\"app.conf\"]},{\"name\":\"tls\",\"isSecret\":true,\"handling\":\"render\",\"isRefreshed\":true}],\"refresh\":{\"seconds\":300}},{\"name\":\"env-only\",\"values\":true,\"fromSecrets\":[2]}]}"
  - name: migrate
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /migrate
    volumeMounts:
    - name: op-rendered-migrate
      mountPath: /tls
      subPath: tls
      readOnly: true
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-migrate
      readOnly: true
  - command:
    - /op-launch
    - refresh
    - /op-injector
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-refresh
    resources:
      limits:
        memory: 64Mi
      requests:
        cpu: 5m
        memory: 16Mi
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
    - mountPath: /op/work/
      name: op-fetch-work
    - mountPath: /op/volumes/copy/app
      name: op-rendered-app
    - mountPath: /op/volumes/source/tls
      name: tls
      readOnly: true
    - mountPath: /op/secrets/app
      name: op-secrets-app
    - mountPath: /op/volumes/token/app
      name: op-refresh-token-app
      readOnly: true
    env:
    - name: OP_LAUNCH_app_0_VAULT
      value: v
    - name: OP_LAUNCH_app_1_A
      value: op://v/i/a
    - name: OP_LAUNCH_app_2_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_app_3_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_app_4_OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[5,[\"A\"]]]}"
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":3,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"app\",\"values\":false,\"fromSecrets\":[3],\"files\":{\"mode\":292,\"references\":{\"a\":\"op://$$(VAULT)/i/a\"}},\"volumes\":[{\"name\":\"tls\",\"isSecret\":true,\"handling\":\"render\",\"isRefreshed\":true}],\"refresh\":{\"seconds\":300,\"token\":\"OP_CONNECT_TOKEN\"}}]}"
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /op/bin/op-launch
    - notify
    - HUP
    - --
    - /app
    - $(A)
    env:
    - name: VAULT
      value: v
    - name: A
      value: op://v/i/a
    - name: OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[],\"args\":[[5,[\"A\"]]]}"
    resources:
      requests:
        cpu: 100m
    livenessProbe:
      exec:
        command:
        - /op/bin/op-launch
        - exec
        - --
        - /probe
    volumeMounts:
    - name: op-rendered-app
      mountPath: /tls
      subPath: tls
      readOnly: true
    - name: op-rendered-app
      mountPath: /etc/app.conf
      subPath: config/app.conf
      readOnly: true
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
      subPath: current
  - name: env-only
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    env:
    - name: A
      value: op://v/i/a
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-env-only
      readOnly: true
  volumes:
  - name: tls
    secret:
      secretName: tls
  - name: config
    configMap:
      name: config
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - secret:
      items:
      - key: token
        path: token
      optional: true
      secretName: op
    name: op-refresh-token-app
  - emptyDir:
      medium: Memory
    name: op-rendered-app
  - emptyDir:
      medium: Memory
    name: op-rendered-migrate
  - emptyDir:
      medium: Memory
    name: op-secrets-app
  - emptyDir:
      medium: Memory
    name: op-secrets-env-only
  - emptyDir:
      medium: Memory
    name: op-secrets-migrate

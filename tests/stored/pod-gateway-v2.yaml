apiVersion: v1
kind: Pod
metadata:
  name: test
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/refresh: 1m
    operator.1password.io/file.f: op://k8s-shop/db/password
    operator.1password.io/env-from-item: op://k8s-shop/db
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
    - name: URL
      value: db://{{ op://k8s-shop/db/password }}@db
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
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
  - projected:
      sources:
      - serviceAccountToken:
          audience: op-injector-gateway.system.svc
          expirationSeconds: 600
          path: token
    name: op-gateway-token
  - emptyDir:
      medium: Memory
    name: op-secrets-app
  initContainers:
  - command:
    - /op-injector
    - fetch
    image: localhost/op-injector:0.2.0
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
    - mountPath: /op/gateway/
      name: op-gateway-token
      readOnly: true
    - mountPath: /op/secrets/app
      name: op-secrets-app
    env:
    - name: OP_LAUNCH_app_0_URL
      value: db://{{ op://k8s-shop/db/password }}@db
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":4,\"podFormat\":2,\"backend\":\"gateway\",\"gateway\":{\"host\":\"op-injector-gateway.system.svc\",\"port\":443,\"address\":\"127.0.0.1\",\"ca\":\"THE-CA\"},\"containers\":[{\"name\":\"app\",\"values\":true,\"files\":{\"mode\":292,\"references\":{\"f\":\"op://k8s-shop/db/password\"}},\"envItems\":[\"op://k8s-shop/db\"],\"refresh\":{\"seconds\":60}}]}"
  - command:
    - /op-launch
    - refresh
    - /op-injector
    image: localhost/op-injector:0.2.0
    imagePullPolicy: IfNotPresent
    name: op-refresh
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
    - mountPath: /op/gateway/
      name: op-gateway-token
      readOnly: true
    - mountPath: /op/secrets/app
      name: op-secrets-app
    env:
    - name: OP_LAUNCH_app_0_URL
      value: db://{{ op://k8s-shop/db/password }}@db
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":4,\"podFormat\":2,\"backend\":\"gateway\",\"gateway\":{\"host\":\"op-injector-gateway.system.svc\",\"port\":443,\"address\":\"127.0.0.1\",\"ca\":\"THE-CA\"},\"containers\":[{\"name\":\"app\",\"values\":false,\"files\":{\"mode\":292,\"references\":{\"f\":\"op://k8s-shop/db/password\"}},\"refresh\":{\"seconds\":60}}]}"

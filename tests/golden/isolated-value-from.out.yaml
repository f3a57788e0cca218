apiVersion: v1
kind: Pod
metadata:
  name: isolated-value-from
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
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
    - name: NS
      valueFrom:
        fieldRef:
          fieldPath: metadata.namespace
    - name: MEMORY
      valueFrom:
        resourceFieldRef:
          resource: limits.memory
    - name: K
      valueFrom:
        configMapKeyRef:
          name: c
          key: k
          optional: true
    - name: OP_LAUNCH_0_NS
      value: $(NS)
    - name: OP_LAUNCH_1_K
      value: $(K)
    - name: A
      value: op://$(NS)/i/$(K)
    - name: OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[[\"A\",[5,\"OP_LAUNCH_0_NS\",3,\"OP_LAUNCH_1_K\"]]],\"args\":[]}"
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
    - name: OP_LAUNCH_app_0_NS
      valueFrom:
        fieldRef:
          fieldPath: metadata.namespace
    - name: OP_LAUNCH_app_1_MEMORY
      valueFrom:
        resourceFieldRef:
          resource: limits.memory
          containerName: app
    - name: OP_LAUNCH_app_2_K
      valueFrom:
        configMapKeyRef:
          name: c
          key: k
          optional: true
    - name: OP_LAUNCH_app_3_OP_LAUNCH_0_NS
      value: $(NS)
    - name: OP_LAUNCH_app_4_OP_LAUNCH_1_K
      value: $(K)
    - name: OP_LAUNCH_app_5_A
      value: op://$(NS)/i/$(K)
    - name: OP_LAUNCH_app_6_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_app_7_OP_LAUNCH_LAYOUT
      value: "{\"version\":1,\"env\":[[\"A\",[5,\"OP_LAUNCH_0_NS\",3,\"OP_LAUNCH_1_K\"]]],\"args\":[]}"
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":true,\"composed\":[[3,[\"NS\"]],[4,[\"K\"]],[5,[5,\"NS\",3,\"K\"]]],\"fromSecrets\":[6],\"hasKeys\":true}]}"

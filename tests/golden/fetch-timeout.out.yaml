# op-injector: container "with-op": annotation "operator.1password.io/fetch-timeout" has no effect with resolver op; use the gateway or resolver connect
apiVersion: v1
kind: Pod
metadata:
  name: fetch-timeout
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: isolated
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: op
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/fetch-timeout: 1h
    usual.operator.1password.io/fetch-timeout: 15m
    with-op.operator.1password.io/resolver: op
    operator.1password.io/status: injected
spec:
  containers:
  - name: patient
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-patient
      readOnly: true
  - name: usual
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-usual
      readOnly: true
  - name: with-op
    image: app
    command:
    - /op/bin/op-launch
    - exec
    - --
    - /app
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/secrets/
      name: op-secrets-with-op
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
    name: op-secrets-patient
  - emptyDir:
      medium: Memory
    name: op-secrets-usual
  - emptyDir:
      medium: Memory
    name: op-secrets-with-op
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
    - /op-injector
    - fetch
    image: localhost/op-injector:0.1.0
    imagePullPolicy: IfNotPresent
    name: op-fetch-patient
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
    - mountPath: /op/secrets/patient
      name: op-secrets-patient
    - mountPath: /op/secrets/usual
      name: op-secrets-usual
    env:
    - name: OP_LAUNCH_patient_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_patient_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_usual_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_usual_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"connect\",\"containers\":[{\"name\":\"patient\",\"values\":true,\"fromSecrets\":[1],\"timeoutSeconds\":3600},{\"name\":\"usual\",\"values\":true,\"fromSecrets\":[1]}]}"
  - command:
    - /op/bin/op-launch
    - fetch
    image: docker.io/1password/op:2
    imagePullPolicy: IfNotPresent
    name: op-fetch-with-op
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
    - mountPath: /op/secrets/with-op
      name: op-secrets-with-op
    env:
    - name: OP_LAUNCH_with-op_0_OP_CONNECT_HOST
      value: http://connect:8080
    - name: OP_LAUNCH_with-op_1_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"with-op\",\"values\":true,\"fromSecrets\":[1],\"timeoutSeconds\":3600}]}"

apiVersion: v1
kind: Pod
metadata:
  name: files
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: files
    operator.1password.io/connect-secret: connect
    operator.1password.io/connect-host: https://connect:8443
    operator.1password.io/file-mode: "0440"
    operator.1password.io/template.app.ini: |
      password = {{ op://${STAGE}/db/password }}
    operator.1password.io/status: injected
spec:
  securityContext:
    runAsUser: 1000
    fsGroup: 2000
  containers:
  - name: app
    image: app
    env:
    - name: STAGE
      value: prod
    volumeMounts:
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
  volumes:
  - emptyDir:
      medium: Memory
    name: op-bin
  - configMap:
      name: connect-ca
      optional: true
    name: op-ca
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
    resources:
      limits:
        memory: 200Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 1000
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
        memory: 200Mi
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
    - mountPath: /op/ca/
      name: op-ca
      readOnly: true
    - mountPath: /op/secrets/app
      name: op-secrets-app
    env:
    - name: OP_LAUNCH_app_0_STAGE
      value: prod
    - name: OP_LAUNCH_app_1_OP_CONNECT_HOST
      value: https://connect:8443
    - name: OP_LAUNCH_app_2_OP_CONNECT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: connect
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"caDir\":\"/op/ca/\",\"containers\":[{\"name\":\"app\",\"values\":false,\"fromSecrets\":[2],\"files\":{\"mode\":288,\"templates\":{\"app.ini\":\"password = {{ op://$${STAGE}/db/password }}\\n\"}}}]}"
  imagePullSecrets:
  - name: injector

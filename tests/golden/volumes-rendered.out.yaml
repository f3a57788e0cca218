apiVersion: v1
kind: Pod
metadata:
  name: volumes-rendered
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: files
    operator.1password.io/render-volumes: creds, conf
    operator.1password.io/status: injected
spec:
  volumes:
  - name: creds
    secret:
      secretName: creds
      defaultMode: 256
  - name: conf
    configMap:
      name: conf
  - name: data
    emptyDir: {}
  - name: token
    projected:
      sources:
      - serviceAccountToken:
          path: token
      - secret:
          name: client
  - name: kube-api-access
    projected:
      sources:
      - serviceAccountToken:
          path: token
      - configMap:
          name: kube-root-ca.crt
  - emptyDir:
      medium: Memory
    name: op-bin
  - emptyDir:
      medium: Memory
    name: op-fetch-work
  - emptyDir:
      medium: Memory
    name: op-rendered-app
  - emptyDir:
      medium: Memory
    name: op-secrets-app
  - secret:
      secretName: creds
    name: op-source-creds
  - projected:
      sources:
      - secret:
          name: client
    name: op-source-token
  containers:
  - name: app
    image: app
    command:
    - /app
    volumeMounts:
    - name: op-rendered-app
      mountPath: /var/run/secrets
      subPath: creds
      readOnly: true
    - name: op-rendered-app
      mountPath: /etc/app.conf
      subPath: conf/app.conf
      readOnly: true
    - name: token
      mountPath: /token
    - name: kube-api-access
      mountPath: /var/run/secrets/kubernetes.io/serviceaccount
    - mountPath: /op/secrets/
      name: op-secrets-app
      readOnly: true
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
      runAsNonRoot: false
      runAsUser: 0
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
    - mountPath: /op/volumes/copy/app
      name: op-rendered-app
    - mountPath: /op/volumes/source/conf
      name: conf
      readOnly: true
    - mountPath: /op/volumes/source/creds
      name: creds
      readOnly: true
    - mountPath: /op/volumes/source/op-source-creds
      name: op-source-creds
      readOnly: true
    - mountPath: /op/volumes/source/op-source-token
      name: op-source-token
      readOnly: true
    env:
    - name: OP_LAUNCH_app_0_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":2,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":false,\"fromSecrets\":[0],\"volumes\":[{\"name\":\"conf\",\"isSecret\":false,\"handling\":\"render\",\"paths\":[\"app.conf\"]},{\"name\":\"creds\",\"standIn\":\"op-source-creds\",\"isSecret\":true,\"handling\":\"render\",\"mountPoints\":[\"kubernetes.io/serviceaccount\"]},{\"name\":\"token\",\"standIn\":\"op-source-token\",\"isSecret\":true,\"handling\":\"mention\"}]}]}"

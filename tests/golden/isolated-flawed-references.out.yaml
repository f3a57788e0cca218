# op-injector: container "app": env "A" has an unknown query; use ?ssh-format=openssh or ?attribute=otp|totp|type|value|id|purpose|content|size|name
# op-injector: container "app": env "B" has a malformed reference; use op://vault/item/[section/]field, with ids for unusual names
# op-injector: container "app": file "x" has $STAGE in a reference, which only templates fill; write $(STAGE)
# op-injector: container "app": template "t" has a {{ }} that is no reference, which op refuses; to keep other text, write it as {{ "{{ x }}" }}
apiVersion: v1
kind: Pod
metadata:
  name: isolated-flawed-references
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: isolated
    operator.1password.io/file.x: op://$STAGE/i/f
    operator.1password.io/template.t: "{{ .Name }}"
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
    - name: A
      value: op://v/i/f?atribute=otp
    - name: B
      value: op://vault/item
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
    - name: OP_LAUNCH_app_0_A
      value: op://v/i/f?atribute=otp
    - name: OP_LAUNCH_app_1_B
      value: op://vault/item
    - name: OP_LAUNCH_app_2_OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_LAUNCH_SPEC_0
      value: "{\"version\":1,\"podFormat\":2,\"backend\":\"op\",\"containers\":[{\"name\":\"app\",\"values\":true,\"fromSecrets\":[2],\"files\":{\"mode\":292,\"references\":{\"x\":\"op://$$STAGE/i/f\"},\"templates\":{\"t\":\"{{ .Name }}\"}}}]}"

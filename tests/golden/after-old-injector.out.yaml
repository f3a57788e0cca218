apiVersion: v1
kind: Pod
metadata:
  name: old
  annotations:
    operator.1password.io/inject: app,migrate
    operator.1password.io/status: injected
    operator.1password.io/service-account-secret: op
    app.operator.1password.io/masking: "false"
spec:
  volumes:
  - name: op-bin
    emptyDir:
      medium: Memory
  - emptyDir:
      medium: Memory
    name: op-state
  initContainers:
  - name: copy-op-bin
    image: 1password/op:2
    command:
    - sh
    - -c
    - cp /usr/local/bin/op /op/bin/
    volumeMounts:
    - name: op-bin
      mountPath: /op/bin/
  - name: migrate
    image: app
    command:
    - /op/bin/op
    - run
    - --
    - /migrate
    volumeMounts:
    - mountPath: /op/bin/
      name: op-bin
      readOnly: true
    - mountPath: /op/state/
      name: op-state
    env:
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/migrate
  containers:
  - name: app
    image: app
    command:
    - /op/bin/op
    - run
    - --no-masking
    - --
    - /app
    env:
    - name: OP_INTEGRATION_ID
      value: K8W
    - name: OP_SERVICE_ACCOUNT_TOKEN
      valueFrom:
        secretKeyRef:
          key: token
          name: op
    - name: OP_CONFIG_DIR
      value: /op/state/app
    volumeMounts:
    - name: op-bin
      mountPath: /op/bin/
      readOnly: true
    - mountPath: /op/state/
      name: op-state

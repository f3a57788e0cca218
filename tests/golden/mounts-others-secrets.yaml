# A container mounts another's secrets.
apiVersion: v1
kind: Pod
metadata:
  name: mounts-others-secrets
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: isolated
spec:
  containers:
  - name: app
    image: app
    command: [/app]
    env:
    - {name: A, value: 'op://v/i/a'}
  - name: spy
    image: spy
    volumeMounts:
    - {name: op-secrets-app, mountPath: /op/secrets}

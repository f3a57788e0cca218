# The app mounts the fetch's work volume.
apiVersion: v1
kind: Pod
metadata:
  name: mounts-work-volume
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
    volumeMounts:
    - {name: op-fetch-work, mountPath: /op/work}

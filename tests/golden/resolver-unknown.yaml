# A resolver that does not exist.
apiVersion: v1
kind: Pod
metadata:
  name: resolver-unknown
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: isolated
    operator.1password.io/resolver: sdk
spec:
  containers:
  - name: app
    image: app
    command: [/app]
    resources: {limits: {cpu: 100m, memory: 24Mi}}
    env:
    - {name: A, value: 'op://v/i/a'}

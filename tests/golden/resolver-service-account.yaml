# A pod cannot ask for Connect with a service account.
apiVersion: v1
kind: Pod
metadata:
  name: resolver-service-account
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: isolated
    operator.1password.io/resolver: connect
    operator.1password.io/service-account-secret: op
spec:
  containers:
  - name: app
    image: app
    command: [/app]
    resources: {limits: {cpu: 100m, memory: 24Mi}}
    env:
    - {name: A, value: 'op://v/i/a'}

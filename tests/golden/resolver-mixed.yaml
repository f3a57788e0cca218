# Each resolver has its own fetch.
apiVersion: v1
kind: Pod
metadata:
  name: resolver-mixed
  annotations:
    operator.1password.io/inject: '*'
    operator.1password.io/mode: isolated
    a.operator.1password.io/resolver: connect
    a.operator.1password.io/connect-secret: connect
    a.operator.1password.io/connect-host: http://connect:8080
    b.operator.1password.io/service-account-secret: op
spec:
  containers:
  - name: a
    image: app
    command: [/app]
    resources: {limits: {cpu: 100m, memory: 24Mi}}
    env:
    - {name: A, value: 'op://v/i/a'}
  - name: b
    image: app
    command: [/app]
    resources: {limits: {cpu: 100m, memory: 24Mi}}
    env:
    - {name: A, value: 'op://v/i/a'}

# One init container, from our image, with no memory floor.
# flag: --init-ca-config-map=ca
apiVersion: v1
kind: Pod
metadata:
  name: resolver-connect
  annotations:
    operator.1password.io/inject: '*'
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: connect
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/mode: isolated
spec:
  resources: {limits: {memory: 32Mi}}
  containers:
  - name: app
    image: app
    command: [/app]
    resources: {limits: {cpu: 100m, memory: 24Mi}}
    env:
    - {name: A, value: 'op://v/i/a'}

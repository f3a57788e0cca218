# Mode run is op.
apiVersion: v1
kind: Pod
metadata:
  name: resolver-mode-run
  annotations:
    operator.1password.io/inject: '*'
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: connect
    operator.1password.io/connect-host: http://connect:8080
spec:
  containers:
  - name: app
    image: app
    command: [/app]
    resources: {limits: {cpu: 100m, memory: 24Mi}}
    env:
    - {name: A, value: 'op://v/i/a'}

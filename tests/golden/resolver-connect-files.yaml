# Nothing is wrapped, so there is no op-bin.
apiVersion: v1
kind: Pod
metadata:
  name: resolver-connect-files
  annotations:
    operator.1password.io/inject: '*'
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: connect
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/mode: files
    operator.1password.io/file.key: op://v/i/key
spec:
  containers:
  - {name: app, image: app}

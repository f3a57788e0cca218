# The spec has the time of each container that does not have the default. Resolver op ignores it.
apiVersion: v1
kind: Pod
metadata:
  name: fetch-timeout
  annotations:
    operator.1password.io/inject: "*"
    operator.1password.io/mode: isolated
    operator.1password.io/resolver: connect
    operator.1password.io/connect-secret: op
    operator.1password.io/connect-host: http://connect:8080
    operator.1password.io/fetch-timeout: 1h
    usual.operator.1password.io/fetch-timeout: 15m
    with-op.operator.1password.io/resolver: op
spec:
  containers:
    - {name: patient, image: app, command: [/app]}
    - {name: usual, image: app, command: [/app]}
    - {name: with-op, image: app, command: [/app]}

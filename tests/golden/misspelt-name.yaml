apiVersion: v1
kind: Pod
metadata:
  name: misspelt
  annotations:
    operator.1password.io/inject: ap
spec:
  containers:
    - {name: app, image: app, command: [/app]}

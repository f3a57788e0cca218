# Only `migrate` is named: the copy goes just before it, and `web` stays as it is.
apiVersion: v1
kind: Pod
metadata:
  name: init-container
  annotations:
    operator.1password.io/inject: migrate
    operator.1password.io/service-account-secret: op
spec:
  initContainers:
    - {name: wait, image: app, command: [/wait]}
    - name: migrate
      image: app
      command: [/migrate]
      args: [up]
      env: [{name: PASSWORD, value: "op://prod/db/password"}]
  containers:
    - {name: web, image: app}

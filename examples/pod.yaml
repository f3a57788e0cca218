# The smallest use. Point the reference at an item that your service account can read.
apiVersion: v1
kind: Pod
metadata:
  name: hello
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: isolated
spec:
  restartPolicy: Never
  containers:
    - name: app
      image: busybox
      command: [sh, -c, 'echo "the password has ${#PASSWORD} characters"']
      env:
        - name: PASSWORD
          value: op://demo/database/password

# flag: --init-ca-config-map=connect-ca
# flag: --init-image-pull-secrets=injector
# flag: --init-resources={"limits":{"memory":"200Mi"}}
apiVersion: v1
kind: Pod
metadata:
  name: files
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/mode: files
    operator.1password.io/connect-secret: connect
    operator.1password.io/connect-host: https://connect:8443
    operator.1password.io/file-mode: "0440"
    operator.1password.io/template.app.ini: |
      password = {{ op://${STAGE}/db/password }}
spec:
  securityContext: {runAsUser: 1000, fsGroup: 2000}
  containers:
    - name: app
      image: app
      env: [{name: STAGE, value: prod}]

# flag: --default=env.STAGE=prod
# flag: --default=env.URL=https://example.com/aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
# `inject` is a label, and the pod has no annotations. References come only by envFrom.
apiVersion: v1
kind: Pod
metadata:
  name: label
  labels:
    operator.1password.io/inject: app
spec:
  containers:
    - name: app
      image: app
      command: [/app]
      envFrom: [{secretRef: {name: not-yet-there}}]

# Names that match nothing, and a container that keeps the original.
apiVersion: v1
kind: Pod
metadata:
  name: volumes-misnamed
  annotations:
    operator.1password.io/inject: app
    operator.1password.io/service-account-secret: op
    operator.1password.io/mode: files
    operator.1password.io/render-volumes: cerds, other, conf
spec:
  volumes:
  - {name: creds, secret: {secretName: creds, defaultMode: 256}}
  - {name: conf, configMap: {name: conf}}
  - {name: data, emptyDir: {}}
  - name: token
    projected:
      sources: [{serviceAccountToken: {path: token}}, {secret: {name: client}}]
  - name: kube-api-access
    projected:
      sources: [{serviceAccountToken: {path: token}}, {configMap: {name: kube-root-ca.crt}}]
  containers:
  - name: app
    image: app
    command: [/app]
    volumeMounts:
    - {name: creds, mountPath: /var/run/secrets}
    - {name: conf, mountPath: /etc/app.conf, subPath: app.conf}
    - {name: token, mountPath: /token}
    - {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
  - {name: metrics, image: m, volumeMounts: [{name: conf, mountPath: /c}]}

apiVersion: v1
kind: Namespace
metadata:
  name: op-injector
  labels:
    pod-security.kubernetes.io/enforce: restricted

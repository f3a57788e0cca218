# Pods copy op-launch from the injector's own image, which the variable OP_INJECTOR_INIT_IMAGE names.
# This file makes kustomize's `images` rewrite that variable too.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value

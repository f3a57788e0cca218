# The injector's image is also the one that pods copy op-launch from, so `images` must reach that variable.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value

# No image is published. Name yours here or in an overlay:
#   images: [{name: localhost/op-injector, newName: registry.example/op-injector, newTag: 0.1.0}]
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - install.yaml
configurations:
  - image-fields.yaml

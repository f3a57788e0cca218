# denied: container "app": volume "data" cannot be rendered, as the pod has no Secret, ConfigMap or projected volume of that name; take it out of annotation "operator.1password.io/render-volumes"

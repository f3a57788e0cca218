# op-injector: container "app": annotation "operator.1password.io/version" comes too late, as the container is already injected; use the original manifest
# unchanged

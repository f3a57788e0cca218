# denied: container "app": annotation "operator.1password.io/resolver" must be op, connect or gateway

# denied: container "app": annotation "operator.1password.io/resolver" asks for Connect, but it has a service account's token; set connect-secret and connect-host, or set resolver to op

# denied: container "app": volume "token" cannot be rendered, as a copy of its token would expire; give the token a volume of its own, or take this one out of render-volumes

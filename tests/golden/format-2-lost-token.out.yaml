# denied: container "app": its token was in init container "op-fetch-app", which is gone; create the pod from its original manifest

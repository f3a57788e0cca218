# denied: container "app": annotation "operator.1password.io/render-volumes" does not fit mode run; set mode to isolated or files, or give the setting an empty value

# op-injector: container "app": mode files has nothing to write; add a file.<name> or template.<name> setting
# unchanged

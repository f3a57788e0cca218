# denied: container "app": annotation "operator.1password.io/env-from-item" must be items split by commas: op://vault/item or vaults/V/items/I, each with an optional ?prefix=P_

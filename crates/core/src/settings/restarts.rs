//! The annotations that control and record restarts. 1Password's Operator uses all of them too,
//! except [`RESTARTED_AT`] and [`RECORD`].

/// Turns restarts on or off, on a workload or a namespace.
pub const AUTO_RESTART: &str = "operator.1password.io/auto-restart";
/// Asks the Operator to copy an item to a Secret.
pub const ITEM_PATH: &str = "operator.1password.io/item-path";
/// The restarter changes this annotation of a pod template in order to start a rollout.
pub const LAST_RESTARTED: &str = "operator.1password.io/last-restarted";
/// `kubectl rollout restart` changes this annotation of a pod template, and operators leave it
/// alone for that reason.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
/// The restarter records in this annotation of a workload which changes it has restarted it for.
pub const RECORD: &str = "op-injector.internal/restarted-for";

/// Parses the value of `auto-restart`, in the spellings that the Operator accepts. Returns `None`
/// if the value is neither true nor false.
pub fn is_on(value: &str) -> Option<bool> {
    match value.trim().to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

//! The annotations of restarts. All but the record are the Operator's too.

pub const AUTO_RESTART: &str = "operator.1password.io/auto-restart";
pub const ITEM_PATH: &str = "operator.1password.io/item-path";
/// On a template.
pub const LAST_RESTARTED: &str = "operator.1password.io/last-restarted";
/// On a workload: the changes that it has been restarted for.
pub const RECORD: &str = "op-injector.internal/restarted-for";

/// The value of `auto-restart`, in the spellings that the Operator takes. `None` if it is neither.
pub fn is_on(value: &str) -> Option<bool> {
    match &*value.trim().to_ascii_lowercase() {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

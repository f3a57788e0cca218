//! The variables by which the webhook tells `op-launch` how values are composed.
//!
//! The kubelet expands `$(A)` to A's reference, and the result is ambiguous:
//! `op://v/i/f/data` may be a reference, or `$(A)/data`. A [`Layout`] says where each variable's
//! text lies in an expanded value, so that `op-launch` can put the secret exactly there.

use serde::{Deserialize, Serialize};

/// Variables with this prefix are for `op-launch`, and never reach the app.
pub const RESERVED_PREFIX: &str = "OP_LAUNCH_";
pub const LAYOUT_VARIABLE: &str = "OP_LAUNCH_LAYOUT";
pub const LAYOUT_VERSION: u32 = 1;
/// Only for a layout that has `literal`, which an older `op-launch` must refuse rather than ignore.
pub const LAYOUT_VERSION_WITH_LITERAL: u32 = 2;

#[derive(Serialize, Deserialize, Default)]
pub struct Layout {
    pub version: u32,
    /// By variable, each after those that it uses.
    pub env: Vec<(String, Vec<Part>)>,
    /// By index in the wrapped command line.
    pub args: Vec<(usize, Vec<Part>)>,
    /// In place of [`crate::literal::DEFAULT_PATTERNS`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub literal: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(untagged)]
pub enum Part {
    /// So many bytes of plain text.
    Literal(usize),
    /// The whole text of this variable.
    Variable(String),
}

/// The name of a variable that the webhook adds to hold what `$(target)` gives at its place in `env`.
pub fn capture_name(index: usize, target: &str) -> String {
    format!("{RESERVED_PREFIX}{index}_{target}")
}

/// The reverse of [`capture_name`].
pub fn capture_target(name: &str) -> Option<&str> {
    Some(name.strip_prefix(RESERVED_PREFIX)?.split_once('_')?.1)
}

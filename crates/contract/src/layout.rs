//! The variables by which the webhook tells `op-launch` where `$(VAR)` puts each reference.
//!
//! The kubelet expands `$(A)` to the reference in `A`, and the result is ambiguous:
//! `op://v/i/f/data` may be one reference, or may have been `$(A)/data`. A [`Layout`] says where
//! each variable's text lies in an expanded value, so that `op-launch` can put the secret exactly
//! there. For `B=$(A)/data` and the command `app --key=$(A)`, it is:
//!
//! ```text
//! OP_LAUNCH_LAYOUT={"version":1,"env":[["B",["A",5]]],"args":[[1,[6,"A"]]]}
//! ```
//!
//! A layout can name only a variable that the running container has with the same text. If `A` is
//! redefined later, or may not exist, the webhook adds a *capture*. That is a variable such as
//! `OP_LAUNCH_0_A=$(A)`, at the position in `env` where the text is needed. The layout then names
//! the capture in place of `A`, which is the capture's *target*.

use serde::{Deserialize, Serialize};

/// Variables with this prefix are for `op-launch`, and never reach the app.
pub const RESERVED_PREFIX: &str = "OP_LAUNCH_";
pub const LAYOUT_VARIABLE: &str = "OP_LAUNCH_LAYOUT";
pub const LAYOUT_VERSION: u32 = 1;
/// The version of a layout that has [`Layout::literal`]. An older `op-launch` refuses this version,
/// which is safer than ignoring the field.
pub const LAYOUT_VERSION_WITH_LITERAL: u32 = 2;

#[derive(Serialize, Deserialize, Default)]
pub struct Layout {
    pub version: u32,
    /// The name and parts of each variable that may get a secret by `$(VAR)`. A variable is listed
    /// after the variables that it uses.
    pub env: Vec<(String, Vec<Part>)>,
    /// The same for arguments, each with its index in the app's command line.
    pub args: Vec<(usize, Vec<Part>)>,
    /// The patterns that replace [`crate::literal::DEFAULT_PATTERNS`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub literal: Option<Vec<String>>,
}

/// A stretch of a value that uses `$(VAR)`. In JSON it is a number or a string.
#[derive(Serialize, Deserialize, Clone)]
#[serde(untagged)]
pub enum Part {
    /// This many bytes of plain text. The text itself must stay out of the patch.
    Literal(usize),
    /// The whole text of the variable with this name.
    Variable(String),
}

/// The name of a capture of `$(target)`. `index` counts the container's captures.
pub fn capture_name(index: usize, target: &str) -> String {
    format!("{RESERVED_PREFIX}{index}_{target}")
}

/// The reverse of [`capture_name`].
pub fn capture_target(name: &str) -> Option<&str> {
    let (_index, target) = name.strip_prefix(RESERVED_PREFIX)?.split_once('_')?;
    Some(target)
}

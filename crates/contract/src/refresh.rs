//! What the webhook and the sidecar `op-refresh` agree on about keeping files current.

use std::time::Duration;

/// The shortest interval that the setting `refresh` may have.
pub const MIN_INTERVAL: Duration = Duration::from_secs(5);
/// A service account has a small daily quota, which every round of every pod draws on.
pub const MIN_INTERVAL_WITH_SERVICE_ACCOUNT: Duration = Duration::from_hours(1);

/// The signals that the setting `refresh-signal` may name.
pub const SIGNALS: [&str; 7] = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH"];

/// If an app's files are refreshed, the app mounts this folder of its secrets volume.
///
/// Refreshed files are symbolic links. Every user may write at the top of the volume, so Linux
/// would not let the app follow another user's links there.
pub const FOLDER: &str = "current";
/// A file in [`FOLDER`]. The sidecar rewrites it after any of the container's files has changed.
pub const CHANGE_MARK: &str = "..changed";

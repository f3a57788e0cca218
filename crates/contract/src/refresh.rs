//! What the webhook, `op-refresh` and `check` agree on about keeping files current.

use std::time::Duration;

pub const MIN_INTERVAL: Duration = Duration::from_secs(5);
pub const MIN_INTERVAL_WITH_SERVICE_ACCOUNT: Duration = Duration::from_hours(1);

/// What `refresh-signal` may name.
pub const SIGNALS: [&str; 7] = ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH"];

/// The folder in a secrets volume that the app mounts, if its files are refreshed. All may write at the top of such a
/// volume, so Linux would not let the app follow the links there.
pub const FOLDER: &str = "current";
/// A file in that folder. Its content changes after any of the container's files has.
pub const CHANGE_MARK: &str = "..changed";

/// These start the lines of `op-refresh`'s log that tell how it is doing. A failure's cause is on the line before.
pub const FAILING: &str = "op-refresh: the files stay as they are";
pub const WORKING: &str = "op-refresh: working";

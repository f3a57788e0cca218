//! The pods that `verify` runs, in their order.

use std::fmt;

use op_contract::quota::READ_BY_NAMES;
use op_core::settings::Mode;

/// No image is likely to have this uid in its `/etc/passwd`.
pub const UNKNOWN_UID: i64 = 54321;

/// A *trial* is one pod that `verify` runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    /// The pod runs `op --version`, and is not injected.
    Version,
    /// The pod gets the secret as a variable, or in mode `files` as a file.
    Secret(Mode, TrialUid),
    /// The pod gets the secret through `render-volumes`.
    Volume,
    /// The pod gets the secret's whole item through `env-from-item`.
    Item,
    /// The pod has `refresh`. It must start, read its file through `..data`, and end.
    Refresh,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrialUid {
    Default,
    /// The app and `op` run as [`UNKNOWN_UID`].
    Unknown,
}

pub const TRIALS: [Trial; 10] = [
    Trial::Version,
    Trial::Secret(Mode::Isolated, TrialUid::Default),
    Trial::Secret(Mode::Isolated, TrialUid::Unknown),
    Trial::Secret(Mode::Files, TrialUid::Default),
    Trial::Secret(Mode::Files, TrialUid::Unknown),
    Trial::Secret(Mode::Run, TrialUid::Default),
    Trial::Secret(Mode::Run, TrialUid::Unknown),
    Trial::Volume,
    Trial::Item,
    Trial::Refresh,
];

impl Trial {
    pub fn name(self) -> &'static str {
        match self {
            Self::Version => "op",
            Self::Secret(mode, _) => mode.name(),
            Self::Volume => "render-volumes",
            Self::Item => "env-from-item",
            Self::Refresh => "refresh",
        }
    }

    pub fn uid_label(self) -> Option<&'static str> {
        match self {
            Self::Version | Self::Volume | Self::Item | Self::Refresh => None,
            Self::Secret(_, TrialUid::Default) => Some("default"),
            Self::Secret(_, TrialUid::Unknown) => Some("unknown"),
        }
    }

    pub fn max_requests(self) -> u64 {
        match self {
            Self::Version => 0,
            Self::Secret(..) | Self::Volume | Self::Item | Self::Refresh => READ_BY_NAMES,
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.uid_label() {
            Some(uid) => write!(f, "mode {}, {uid} uid", self.name()),
            None if *self == Self::Version => f.write_str("op --version"),
            None => f.write_str(self.name()),
        }
    }
}

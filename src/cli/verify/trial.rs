//! The pods that `verify` runs, in their order.

use std::fmt;

use op_core::settings::Mode;

/// No image is likely to have this uid in its `/etc/passwd`.
pub const UNKNOWN_UID: i64 = 54321;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trial {
    /// `op --version`, in a pod that is not injected.
    Version,
    Secret(Mode, Uid),
    /// `render-volumes`.
    Volume,
    /// `env-from-item`.
    Item,
    /// That a pod with `refresh` starts, reads through `..data`, and ends.
    Refresh,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Uid {
    Default,
    Unknown,
}

pub const TRIALS: [Trial; 10] = [
    Trial::Version,
    Trial::Secret(Mode::Isolated, Uid::Default),
    Trial::Secret(Mode::Isolated, Uid::Unknown),
    Trial::Secret(Mode::Files, Uid::Default),
    Trial::Secret(Mode::Files, Uid::Unknown),
    Trial::Secret(Mode::Run, Uid::Default),
    Trial::Secret(Mode::Run, Uid::Unknown),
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

    pub fn uid(self) -> Option<&'static str> {
        match self {
            Self::Version | Self::Volume | Self::Item | Self::Refresh => None,
            Self::Secret(_, Uid::Default) => Some("default"),
            Self::Secret(_, Uid::Unknown) => Some("unknown"),
        }
    }

    /// A pod reads one reference once: a look-up each for the vault and the item, and the read.
    pub fn most_requests(self) -> usize {
        match self {
            Self::Version => 0,
            Self::Secret(..) | Self::Volume | Self::Item | Self::Refresh => 3,
        }
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.uid() {
            Some(uid) => write!(f, "mode {}, {uid} uid", self.name()),
            None if *self == Self::Version => f.write_str("op --version"),
            None => f.write_str(self.name()),
        }
    }
}

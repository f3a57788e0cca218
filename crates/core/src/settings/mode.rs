//! The three ways in which a container can get its secrets.

use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    /// `op run` wraps the container's command, and the container holds the token.
    Run,
    /// A fetch holds the token, and `op-launch` gives the secrets to the app as variables.
    Isolated,
    /// A fetch holds the token and writes files. The container's command stays as it is.
    Files,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Run, Self::Isolated, Self::Files];

    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Isolated => "isolated",
            Self::Files => "files",
        }
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|mode| mode.name() == word)
            .ok_or("must be run, isolated or files")
    }
}

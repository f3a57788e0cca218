//! The three ways in which a container can get its secrets.

use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mode {
    Run,
    Isolated,
    Files,
}

impl Mode {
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
        [Self::Run, Self::Isolated, Self::Files]
            .into_iter()
            .find(|mode| mode.name() == word)
            .ok_or("must be run, isolated or files")
    }
}

//! The two ways in which a fetch can reach 1Password.

use std::fmt::{self, Display};
use std::str::FromStr;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Resolver {
    /// Runs the CLI, in its own image.
    Op,
    /// Reads Connect's API, in our image.
    Connect,
}

impl Display for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Op => "op",
            Self::Connect => "connect",
        })
    }
}

impl FromStr for Resolver {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word {
            "op" => Ok(Self::Op),
            "connect" => Ok(Self::Connect),
            _ => Err("must be op or connect"),
        }
    }
}

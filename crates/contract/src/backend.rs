//! The ways in which a fetch can reach 1Password. The setting `resolver` chooses one.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    /// The fetch runs the `op` CLI, in the `op` image.
    Op,
    /// The fetch reads Connect's REST API, in our own image.
    Connect,
    /// The fetch asks the gateway, in our own image. The pod holds no 1Password token.
    Gateway,
}

impl Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Op => "op",
            Self::Connect => "connect",
            Self::Gateway => "gateway",
        })
    }
}

impl FromStr for Backend {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word {
            "op" => Ok(Self::Op),
            "connect" => Ok(Self::Connect),
            "gateway" => Ok(Self::Gateway),
            _ => Err("must be op, connect or gateway"),
        }
    }
}

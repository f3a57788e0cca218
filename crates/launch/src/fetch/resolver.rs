//! The way to 1Password, for one set of credentials.

use op_contract::item_path::ItemName;
use op_contract::op_error::OpError;
use op_contract::receipt::ItemVersion;
use op_contract::records::Item;

use super::passed::Passed;

/// Linux refuses to start a program if a variable and its name take 128 KiB.
pub const LONGEST_VARIABLE: usize = 127 * 1024;

pub trait Resolver {
    /// The values of `references`, in their order. None can hold a NUL.
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, Failure>;

    /// One field or attachment, byte for byte.
    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, Failure>;

    /// `template` with its references filled in. Those may use `variables`.
    fn render(&self, template: &[u8], variables: &Passed<'_>) -> Result<Vec<u8>, Failure>;

    /// With all its fields and the id of its vault, but not the content of its attachments.
    fn item(&self, name: &ItemName) -> Result<Item, Failure>;

    /// What was read under this name, if the calls so far have told. It makes none.
    fn item_version(&self, name: &ItemName) -> Option<ItemVersion>;

    /// Whether any call so far may have taken from a service account's quota.
    fn has_spent_quota(&self) -> bool;
}

#[derive(Debug)]
pub enum Failure {
    Local(std::io::Error),
    TimedOut,
    /// By `op`, in its own words.
    Refused(OpError),
    Diagnosed(Diagnosis),
}

/// From a resolver that knows what went wrong.
#[derive(Debug)]
pub struct Diagnosis {
    /// With its remedy. It quotes no part of a reference.
    pub cause: String,
    /// The one that is at fault, if any is.
    pub reference: Option<String>,
    /// A name that exists, and is close to one in that reference.
    pub nearest: Option<String>,
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Local(error)
    }
}

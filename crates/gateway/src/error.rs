//! Why one entry of a request cannot be served.

use op_contract::failure_codes::{NO_TOKEN, TOKEN_REFUSED};
use op_onepassword::store::StoreError;

#[derive(Clone, Debug)]
pub enum EntryError {
    /// No rule allows the entry. This says nothing about whether the item exists.
    NotAllowed,
    /// The request has waited too long for its turn, or there is no memory for its answer now.
    Busy,
    /// The namespace has used its share of a service account's quota.
    ShareSpent,
    /// The replica that reads 1Password does not answer, and no other has taken over yet.
    NoLeader,
    AnswerTooLarge,
    /// The item was edited or renamed while the request was being answered.
    ChangedMeanwhile,
    Store(StoreError),
    /// 1Password has refused the token, and the probe has not confirmed that yet.
    TokenInDoubt(StoreError),
    /// The attachment of a whole item that has this key cannot be read.
    Attachment(String, Box<EntryError>),
}

impl EntryError {
    /// Whether the error says nothing about the item or the token, so that a copy may still be good.
    pub fn leaves_copies_valid(&self) -> bool {
        match self {
            Self::Busy | Self::ShareSpent | Self::NoLeader => true,
            Self::Store(error) => !error.is_about_a_reference() && !is_about_the_token(error),
            Self::NotAllowed
            | Self::AnswerTooLarge
            | Self::ChangedMeanwhile
            | Self::TokenInDoubt(_)
            | Self::Attachment(..) => false,
        }
    }
}

/// Whether the token has been revoked or taken away.
pub fn is_about_the_token(error: &StoreError) -> bool {
    [NO_TOKEN, TOKEN_REFUSED].contains(&error.diagnostic().code)
}

impl From<StoreError> for EntryError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

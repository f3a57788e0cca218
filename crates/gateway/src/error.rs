//! Why one entry of a request cannot be served.

use op_onepassword::store::StoreError;

#[derive(Clone, Debug)]
pub enum EntryError {
    /// No rule allows the entry. This says nothing about whether the item exists.
    NotAllowed,
    /// The request has waited too long for its turn, or there is no memory for its answer now.
    Busy,
    /// The namespace has used its share of a service account's quota.
    ShareSpent,
    AnswerTooLarge,
    /// The item was edited or renamed while the request was being answered.
    ChangedMeanwhile,
    Store(StoreError),
    /// The attachment of a whole item that has this key cannot be read.
    Attachment(String, Box<EntryError>),
}

impl From<StoreError> for EntryError {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

//! Reads vaults, items and attachments by their ids, from Connect or through the `op` CLI.

mod access;
mod connect;
mod error;
mod item_store;
mod op;
mod quota;
mod retries;
mod rotating;

pub use access::Access;
pub use connect::ConnectStore;
pub use error::{NameKind, StoreError};
pub use item_store::{ItemFilter, ItemStore, StoreProperties};
pub use op::OpStore;
pub use quota::QuotaLedger;
pub use retries::Retries;
pub use rotating::RotatingStore;

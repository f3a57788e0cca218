//! An item store whose token may be replaced while the program runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use op_contract::quota::RateLimit;
use op_contract::records::{File, Item, ListedItem, Summary};

use super::access::Access;
use super::error::StoreError;
use super::item_store::{ItemFilter, ItemStore, StoreProperties};
use crate::op_env::OpEnv;

/// Reads the token before each call, and opens the store again if the token has changed.
pub struct RotatingStore {
    access: Access,
    properties: StoreProperties,
    opened: Mutex<OpenedStore>,
}

struct OpenedStore {
    connection: OpEnv,
    store: Arc<dyn ItemStore>,
}

impl RotatingStore {
    /// Makes no request. Like the store's calls, this must not run on an async runtime's thread.
    pub fn open(access: Access) -> anyhow::Result<Self> {
        let connection = access.read_connection()?;
        let store: Arc<dyn ItemStore> = access.open_with(connection.clone())?.into();
        Ok(Self {
            access,
            properties: store.properties(),
            opened: Mutex::new(OpenedStore { connection, store }),
        })
    }

    fn current(&self) -> Result<Arc<dyn ItemStore>, StoreError> {
        self.reopen_if_changed()
            .map_err(|error| StoreError::UnusableToken(format!("{error:#}")))
    }

    fn reopen_if_changed(&self) -> anyhow::Result<Arc<dyn ItemStore>> {
        let mut opened = self.opened.lock().expect("nothing panics with the lock");
        let connection = self.access.read_connection()?;
        if connection != opened.connection {
            let store = self.access.open_with(connection.clone())?.into();
            *opened = OpenedStore { connection, store };
            tracing::info!("the 1Password token has changed");
        }
        Ok(opened.store.clone())
    }
}

impl ItemStore for RotatingStore {
    fn vaults(&self, timeout: Duration) -> Result<Vec<Summary>, StoreError> {
        self.current()?.vaults(timeout)
    }

    fn item_versions(
        &self,
        vault_id: &str,
        keeps: &dyn Fn(&ListedItem) -> bool,
        timeout: Duration,
    ) -> Result<Vec<ListedItem>, StoreError> {
        self.current()?.item_versions(vault_id, keeps, timeout)
    }

    fn find_items(
        &self,
        vault_id: &str,
        filter: ItemFilter<'_>,
        timeout: Duration,
    ) -> Result<Vec<Summary>, StoreError> {
        self.current()?.find_items(vault_id, filter, timeout)
    }

    fn item(&self, vault_id: &str, item_id: &str, timeout: Duration) -> Result<Item, StoreError> {
        self.current()?.item(vault_id, item_id, timeout)
    }

    fn attachment(
        &self,
        vault_id: &str,
        item_id: &str,
        file: &File,
        timeout: Duration,
    ) -> Result<Vec<u8>, StoreError> {
        self.current()?.attachment(vault_id, item_id, file, timeout)
    }

    fn rate_limits(&self, timeout: Duration) -> Result<Vec<RateLimit>, StoreError> {
        self.current()?.rate_limits(timeout)
    }

    fn properties(&self) -> StoreProperties {
        self.properties
    }
}

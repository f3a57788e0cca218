//! The resolver of `resolver: connect`, which answers a fetch's calls from whole items.

use std::cell::OnceCell;
use std::sync::Arc;

use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_contract::reference::Reference;

use super::items::{ItemReader, ReadPlan};
use super::member::{self, Content};
use super::values::{self, parse_reference, to_read_error};
use crate::error::ReadError;
use crate::matching::Suggest;
use crate::op_env::OpEnv;
use crate::resolver::{Resolver, ResolverSetup};
use crate::store::{ConnectStore, Retries, StoreError};
use crate::whole_item::WholeItem;

struct ConnectResolver<'a> {
    setup: ResolverSetup<'a>,
    /// The reader is opened at the first call, so that a fetch with nothing to ask needs no server.
    reader: OnceCell<Result<ItemReader, StoreError>>,
}

pub fn open_connect_resolver(setup: ResolverSetup<'_>) -> Box<dyn Resolver + '_> {
    Box::new(ConnectResolver {
        setup,
        reader: OnceCell::new(),
    })
}

impl Resolver for ConnectResolver<'_> {
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, ReadError> {
        values::resolve(self, references)
    }

    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, ReadError> {
        let reference = String::from_utf8_lossy(reference);
        self.value_of(&reference)
            .map_err(|error| to_read_error(error, &reference))
    }

    fn render(&self, template: &[u8], variables: &OpEnv) -> Result<Vec<u8>, ReadError> {
        values::render(self, template, variables)
    }

    fn item(&self, name: &ItemName, with_attachments: bool) -> Result<WholeItem, ReadError> {
        let blame = |error| to_read_error(error, &name.to_string());
        let reader = self.reader().map_err(blame)?;
        let found = reader.find(&name.vault, &name.item).map_err(blame)?;
        WholeItem::of(
            &found.item,
            Some(found.version()),
            with_attachments,
            |file| Ok(reader.attachment(&found, file).map_err(blame)?.to_vec()),
        )
    }

    fn item_version(&self, name: &ItemName) -> Option<ItemVersion> {
        let reader = self.reader.get()?.as_ref().ok()?;
        let found = reader.find(&name.vault, &name.item).ok()?;
        Some(found.version())
    }

    fn has_namesake(&self, reference: &str) -> bool {
        self.find_namesake(reference).unwrap_or(false)
    }

    fn may_have_spent_quota(&self) -> bool {
        false
    }
}

impl ConnectResolver<'_> {
    fn value_of(&self, reference: &str) -> Result<Vec<u8>, StoreError> {
        let reference = parse_reference(reference)?;
        read_value(self.reader()?, &reference)
    }

    fn find_namesake(&self, reference: &str) -> Result<bool, StoreError> {
        let reference = parse_reference(reference)?;
        let found = self.reader()?.find(reference.vault(), reference.item())?;
        Ok(member::select(&found.item, &reference, Suggest::Nothing)?.has_namesake)
    }

    fn reader(&self) -> Result<&ItemReader, StoreError> {
        let opened = self.reader.get_or_init(|| self.open_reader());
        opened.as_ref().map_err(StoreError::clone)
    }

    fn open_reader(&self) -> Result<ItemReader, StoreError> {
        // The time limit is for one call of `op`, whose work takes us up to four requests.
        let timeout = self.setup.time_limit / 4;
        let store = ConnectStore::new(self.setup.connection_env, self.setup.ca_dir, timeout / 3)?;
        let plan = plan_reads(&self.setup);
        let retries = Retries::with_policy(timeout, self.setup.retry_policy);
        ItemReader::open(Arc::new(store), retries, plan)
    }
}

/// A malformed reference is left out here. It gives its error when it is asked for.
fn plan_reads(setup: &ResolverSetup<'_>) -> ReadPlan {
    let mut plan = ReadPlan::default();
    for text in &setup.references {
        let Ok(reference) = parse_reference(text) else {
            continue;
        };
        plan.items.insert(ItemName {
            vault: reference.vault().into(),
            item: reference.item().into(),
        });
        if let Some(field) = reference.field().last() {
            plan.fields.insert(field.to_ascii_lowercase());
        }
    }
    plan.items
        .extend(setup.whole_items.keys().copied().cloned());
    plan.has_whole_items = !setup.whole_items.is_empty();
    plan
}

fn read_value(reader: &ItemReader, reference: &Reference<'_>) -> Result<Vec<u8>, StoreError> {
    let found = reader.find(reference.vault(), reference.item())?;
    let value = match member::select(&found.item, reference, Suggest::Closest)?.content {
        Content::Text(text) => text.into_bytes(),
        Content::Attachment(file) => reader.attachment(&found, file)?.to_vec(),
    };
    values::apply_format(value, reference)
}

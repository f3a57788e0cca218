//! Answers a fetch's calls from the gateway's one answer.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::FETCH_FAILED;
use op_contract::gateway::v1::{FailedEntry, FetchRequest, KeyKind, WholeItemRequest};
use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;

use super::answer::{Answer, EntryOutcome, ItemOutcome, ValueOutcome};
use super::client::GatewayClient;
use super::retries;
use crate::error::{ReadError, StoreFailure};
use crate::op_env::OpEnv;
use crate::references::values::{self, parse_reference, to_read_error};
use crate::resolver::{GatewayAccess, Resolver, ResolverSetup};
use crate::whole_item::{KeyValue, WholeItem};

struct GatewayResolver<'a> {
    setup: ResolverSetup<'a>,
    access: GatewayAccess<'a>,
    /// The request is made at the first call, so that a fetch with nothing to ask needs no server.
    outcomes: OnceCell<Result<Outcomes, Box<Diagnostic>>>,
}

struct Outcomes {
    by_reference: BTreeMap<String, ValueOutcome>,
    by_item: BTreeMap<ItemName, ItemOutcome>,
    versions: BTreeMap<ItemName, ItemVersion>,
    stale_age: Option<Duration>,
}

pub fn open_gateway_resolver<'a>(
    setup: ResolverSetup<'a>,
    access: GatewayAccess<'a>,
) -> Box<dyn Resolver + 'a> {
    Box::new(GatewayResolver {
        setup,
        access,
        outcomes: OnceCell::new(),
    })
}

impl Resolver for GatewayResolver<'_> {
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, ReadError> {
        values::resolve(self, references)
    }

    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, ReadError> {
        let reference = &*String::from_utf8_lossy(reference);
        parse_reference(reference).map_err(|error| to_read_error(error, reference))?;
        let outcome = self.outcomes()?.by_reference.get(reference);
        let (_, value) = served(outcome, reference)?;
        Ok(value.clone())
    }

    fn render(&self, template: &[u8], variables: &OpEnv) -> Result<Vec<u8>, ReadError> {
        values::render(self, template, variables)
    }

    /// The setup has said whether the item's attachments are wanted.
    fn item(&self, name: &ItemName, _with_attachments: bool) -> Result<WholeItem, ReadError> {
        let outcome = self.outcomes()?.by_item.get(name);
        let (item, contents) = served(outcome, &name.to_string())?;
        let mut values = BTreeMap::new();
        for (key, content) in item.keys.iter().zip(contents) {
            let value = match key.kind {
                KeyKind::Text => KeyValue::Text(content.clone()),
                KeyKind::Attachment => KeyValue::Attachment(content.clone()),
                KeyKind::UnreadAttachment => KeyValue::UnreadAttachment,
            };
            values.insert(key.key.clone(), value);
        }
        Ok(WholeItem {
            version: Some(item.source.clone()),
            values,
            labels_without_a_key: item.labels_without_a_key.clone(),
        })
    }

    fn item_version(&self, name: &ItemName) -> Option<ItemVersion> {
        self.earlier_outcomes()?.versions.get(name).cloned()
    }

    fn has_namesake(&self, reference: &str) -> bool {
        let outcomes = self.earlier_outcomes();
        let outcome = outcomes.and_then(|outcomes| outcomes.by_reference.get(reference));
        matches!(outcome, Some(Ok((served, _))) if served.has_namesake)
    }

    fn stale_age(&self) -> Option<Duration> {
        self.earlier_outcomes()?.stale_age
    }

    /// The gateway guards the quota, so the pod need not pause between its attempts.
    fn may_have_spent_quota(&self) -> bool {
        false
    }
}

impl GatewayResolver<'_> {
    fn outcomes(&self) -> Result<&Outcomes, ReadError> {
        let outcomes = self.outcomes.get_or_init(|| self.ask());
        outcomes
            .as_ref()
            .map_err(|diagnostic| read_error(diagnostic, None, None))
    }

    fn earlier_outcomes(&self) -> Option<&Outcomes> {
        self.outcomes.get()?.as_ref().ok()
    }

    fn ask(&self) -> Result<Outcomes, Box<Diagnostic>> {
        let request = request_for(&self.setup);
        // By default, a request has 40 seconds, which is more than the gateway lets it wait.
        let client = GatewayClient {
            access: self.access,
            timeout: self.setup.time_limit / 3,
        };
        match retries::ask(&client, &request, self.setup.retry_policy) {
            Ok(answer) => Ok(Outcomes::new(request, answer)),
            Err(error) => Err(error.diagnostic.into()),
        }
    }
}

/// A malformed reference is not sent, because it may be a password that was put in the wrong place.
fn request_for(setup: &ResolverSetup<'_>) -> FetchRequest {
    let mut request = FetchRequest::default();
    for reference in &setup.references {
        if parse_reference(reference).is_ok() {
            request.references.push(reference.clone());
        }
    }
    for (name, with_attachments) in &setup.whole_items {
        request.items.push(WholeItemRequest {
            vault: name.vault.clone(),
            item: name.item.clone(),
            with_attachments: *with_attachments,
        });
    }
    request
}

impl Outcomes {
    fn new(request: FetchRequest, answer: Answer) -> Self {
        let names = request
            .items
            .into_iter()
            .map(|WholeItemRequest { vault, item, .. }| ItemName { vault, item });
        let mut outcomes = Self {
            by_reference: request
                .references
                .into_iter()
                .zip(answer.references)
                .collect(),
            by_item: names.zip(answer.items).collect(),
            versions: BTreeMap::new(),
            stale_age: answer.stale_seconds.map(Duration::from_secs),
        };
        for (reference, outcome) in &outcomes.by_reference {
            if let (Some(name), Ok((served, _))) = (ItemName::of_reference(reference), outcome) {
                outcomes.versions.insert(name, served.source.clone());
            }
        }
        for (name, outcome) in &outcomes.by_item {
            if let Ok((served, _)) = outcome {
                outcomes
                    .versions
                    .insert(name.clone(), served.source.clone());
            }
        }
        outcomes
    }
}

/// `entry` is the reference or the item's path, for the error.
fn served<'a, T>(outcome: Option<&'a EntryOutcome<T>>, entry: &str) -> Result<&'a T, ReadError> {
    match outcome {
        Some(Ok(served)) => Ok(served),
        Some(Err(failed)) => Err(error_of_entry(failed, entry)),
        None => Err(Diagnostic::new(FETCH_FAILED, "the gateway was not asked for it").into()),
    }
}

fn error_of_entry(failed: &FailedEntry, entry: &str) -> ReadError {
    let reference = failed.is_about_the_entry.then(|| entry.into());
    read_error(&failed.diagnostic, reference, failed.suggestion.clone())
}

fn read_error(
    diagnostic: &Diagnostic,
    reference: Option<String>,
    suggestion: Option<String>,
) -> ReadError {
    ReadError::Store(Box::new(StoreFailure {
        diagnostic: diagnostic.clone(),
        reference,
        suggestion,
    }))
}

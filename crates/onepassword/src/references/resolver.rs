//! The resolver of `resolver: connect`, which answers a fetch's calls from whole items.

use std::cell::OnceCell;
use std::sync::Arc;

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::{UNUSABLE_REFERENCE, VALUE_TOO_LARGE};
use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_contract::reference::{self, Reference, ReferenceError};
use op_contract::template::{self, TemplateError, TemplatePart};

use super::items::{ItemReader, ReadPlan};
use super::member::{self, Content};
use super::ssh;
use crate::error::{ReadError, StoreFailure};
use crate::matching::Suggest;
use crate::op_env::OpEnv;
use crate::resolver::{MAX_VARIABLE_BYTES, Resolver, ResolverSetup};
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
        let mut values = Vec::new();
        for reference in references {
            let reference = String::from_utf8_lossy(reference);
            let value = self.value_of(&reference).and_then(check_fits_a_variable);
            values.push(value.map_err(|error| to_read_error(error, &reference))?);
        }
        Ok(values)
    }

    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, ReadError> {
        let reference = String::from_utf8_lossy(reference);
        self.value_of(&reference)
            .map_err(|error| to_read_error(error, &reference))
    }

    fn render(&self, template: &[u8], variables: &OpEnv) -> Result<Vec<u8>, ReadError> {
        let template = String::from_utf8_lossy(template);
        // The whole template is parsed first, so that a broken template costs no request.
        let parts: Vec<TemplatePart<'_>> = template::pieces(&template)
            .collect::<Result<_, _>>()
            .map_err(diagnose_template)?;
        let mut rendered = Vec::new();
        for part in parts {
            match part {
                TemplatePart::Text(text) => rendered.extend(text.bytes()),
                TemplatePart::Quoted(quoted) => rendered.extend(template::unquote(quoted).bytes()),
                TemplatePart::Reference(written) => {
                    let reference = variables.fill_reference(written);
                    rendered.extend(self.read(reference.as_bytes())?);
                }
            }
        }
        Ok(rendered)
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
        ItemReader::open(Arc::new(store), Retries::with_log(timeout), plan)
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
    if reference.query_value(&["ssh-format"]).is_none() {
        return Ok(value);
    }
    ssh::to_openssh(&value).ok_or_else(|| {
        StoreError::unusable(
            UNUSABLE_REFERENCE,
            "the value is no Ed25519 or RSA private key",
            "name the item's field \"private key\"",
        )
    })
}

/// Refuses the references that `op` refuses, so that a pod works the same under either resolver.
fn parse_reference(text: &str) -> Result<Reference<'_>, StoreError> {
    // `flaw` lets variables pass, but by now every variable should have been filled in.
    let flaw = if text.contains('$') {
        Some(ReferenceError::Malformed)
    } else {
        reference::flaw(text)
    };
    match (Reference::split(text), flaw) {
        (Some(reference), None) => Ok(reference),
        (_, flaw) => {
            let flaw = flaw.unwrap_or(ReferenceError::Malformed);
            let cause = format!("it has {}", flaw.what());
            Err(StoreError::unusable(
                UNUSABLE_REFERENCE,
                cause,
                flaw.remedy(),
            ))
        }
    }
}

fn check_fits_a_variable(value: Vec<u8>) -> Result<Vec<u8>, StoreError> {
    if value.contains(&0) || value.len() >= MAX_VARIABLE_BYTES {
        return Err(StoreError::unusable(
            VALUE_TOO_LARGE,
            "the value is binary, or too long for a variable or for {{ }}",
            "deliver it as a whole file, as file.<name> does",
        ));
    }
    Ok(value)
}

/// `reference` is what was being read. It is kept only if it is to blame.
fn to_read_error(error: StoreError, reference: &str) -> ReadError {
    ReadError::Store(Box::new(StoreFailure {
        diagnostic: error.diagnostic(),
        reference: error.is_about_a_reference().then(|| reference.into()),
        suggestion: match error {
            StoreError::Missing { suggestion, .. } => suggestion,
            _ => None,
        },
    }))
}

fn diagnose_template(error: TemplateError) -> Diagnostic {
    let cause = match error {
        TemplateError::OtherBraces => "its template has a {{ }} that is no reference",
        TemplateError::Unclosed => "its template has a {{ that is not closed",
    };
    Diagnostic::new(UNUSABLE_REFERENCE, cause)
        .with_remedy(r#"to keep other text, write it as {{ "{{ x }}" }}"#)
}

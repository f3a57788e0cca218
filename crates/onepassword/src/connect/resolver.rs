//! The fetch's calls, answered from Connect's items.

use std::cell::OnceCell;

use op_contract::item_path::ItemName;
use op_contract::receipt::ItemVersion;
use op_contract::records::Item;
use op_contract::reference::{self, Reference, ReferenceError};
use op_contract::template::{self, TemplateError, TemplatePart};
use op_launch::fetch::{
    Diagnosis, Failure, LONGEST_VARIABLE, Passed, Resolver, Setup, in_reference,
};

use super::api::Api;
use super::fault::Fault;
use super::items::{Items, Wanted};
use super::member::{self, Answer};
use super::ssh;
use super::transport::Transport;

struct Connect<'a> {
    setup: Setup<'a>,
    /// Read at the first call, so that a fetch with nothing to ask needs no server.
    items: OnceCell<Result<Items, Fault>>,
}

pub fn open(setup: Setup<'_>) -> Box<dyn Resolver + '_> {
    Box::new(Connect {
        setup,
        items: OnceCell::new(),
    })
}

impl Resolver for Connect<'_> {
    fn resolve(&self, references: &[&[u8]]) -> Result<Vec<Vec<u8>>, Failure> {
        let as_variable = |value: Vec<u8>| {
            let cause = "the value is binary, or too long for a variable or for {{ }}; deliver it as a whole file, as file.<name> does";
            if value.contains(&0) || value.len() >= LONGEST_VARIABLE {
                Err(Fault::Unfit(cause.into()))
            } else {
                Ok(value)
            }
        };
        let resolve = |reference: &&[u8]| {
            let reference = String::from_utf8_lossy(reference);
            self.value(&reference)
                .and_then(as_variable)
                .map_err(|fault| diagnose(fault, &reference))
        };
        references.iter().map(resolve).collect()
    }

    fn read(&self, reference: &[u8]) -> Result<Vec<u8>, Failure> {
        let reference = String::from_utf8_lossy(reference);
        self.value(&reference)
            .map_err(|fault| diagnose(fault, &reference))
    }

    fn render(&self, text: &[u8], variables: &Passed<'_>) -> Result<Vec<u8>, Failure> {
        let text = String::from_utf8_lossy(text);
        let pieces: Vec<TemplatePart<'_>> = template::pieces(&text)
            .collect::<Result<_, _>>()
            .map_err(refuse_template)?;
        let mut rendered = Vec::new();
        for piece in pieces {
            match piece {
                TemplatePart::Text(text) => rendered.extend(text.bytes()),
                TemplatePart::Quoted(quoted) => rendered.extend(template::unquote(quoted).bytes()),
                TemplatePart::Reference(written) => {
                    rendered.extend(self.read(in_reference(written, variables).as_bytes())?)
                }
            }
        }
        Ok(rendered)
    }

    fn item(&self, name: &ItemName) -> Result<Item, Failure> {
        let found = self
            .items()
            .and_then(|items| items.find(&name.vault, &name.item));
        found
            .map(|found| found.whole())
            .map_err(|fault| diagnose(fault, &name.to_string()))
    }

    fn item_version(&self, name: &ItemName) -> Option<ItemVersion> {
        Some(
            self.items
                .get()?
                .as_ref()
                .ok()?
                .find(&name.vault, &name.item)
                .ok()?
                .item_version(),
        )
    }

    fn has_spent_quota(&self) -> bool {
        false
    }
}

impl Connect<'_> {
    fn value(&self, text: &str) -> Result<Vec<u8>, Fault> {
        let reference = parse(text)?;
        let items = self.items()?;
        let found = items.find(reference.vault(), reference.item())?;
        let value = match member::answer(&found.item, &reference)? {
            Answer::Text(text) => text.into_bytes(),
            Answer::ContentOf(file) => items.content(&found, file)?.to_vec(),
        };
        if reference.asks(&["ssh-format"]).is_none() {
            return Ok(value);
        }
        let cause =
            "the value is no Ed25519 or RSA private key; name the item's field \"private key\"";
        ssh::to_openssh(&value).ok_or_else(|| Fault::Unfit(cause.into()))
    }

    fn items(&self) -> Result<&Items, Fault> {
        self.items
            .get_or_init(|| self.read_items())
            .as_ref()
            .map_err(Fault::clone)
    }

    fn read_items(&self) -> Result<Items, Fault> {
        // What one call of `op` does takes up to four requests.
        let patience = self.setup.time_limit / 4;
        let mut wanted = Wanted::default();
        for reference in self
            .setup
            .references()
            .iter()
            .filter_map(|text| parse(text).ok())
        {
            wanted
                .items
                .insert((reference.vault().into(), reference.item().into()));
            wanted
                .fields
                .extend(reference.field().last().map(str::to_ascii_lowercase));
        }
        for name in self.setup.items() {
            wanted.items.insert((name.vault.clone(), name.item.clone()));
            wanted.has_whole_items = true;
        }
        Items::open(
            Api(Transport::new(
                self.setup.credentials,
                self.setup.ca_dir,
                patience,
            )?),
            wanted,
        )
    }
}

/// Refuses what `op` does, so that a reference works under either resolver. By now no variable may be left in it.
fn parse(text: &str) -> Result<Reference<'_>, Fault> {
    let flaw = if text.contains('$') {
        Some(ReferenceError::Malformed)
    } else {
        reference::flaw(text)
    };
    let reference = Reference::split(text).filter(|_| flaw.is_none());
    reference.ok_or_else(|| {
        Fault::Unfit(format!(
            "it has {}",
            flaw.unwrap_or(ReferenceError::Malformed)
        ))
    })
}

fn diagnose(fault: Fault, reference: &str) -> Failure {
    let (cause, reference) = (
        fault.to_string(),
        fault.is_about_a_reference().then(|| reference.into()),
    );
    let nearest = if let Fault::Missing { nearest, .. } = fault {
        nearest
    } else {
        None
    };
    Failure::Diagnosed(Diagnosis {
        cause,
        reference,
        nearest,
    })
}

fn refuse_template(stray: TemplateError) -> Failure {
    let what = match stray {
        TemplateError::OtherBraces => "a {{ }} that is no reference",
        TemplateError::Unclosed => "a {{ that is not closed",
    };
    std::io::Error::other(format!(
        r#"its template has {what}; to keep other text, write it as {{{{ "{{{{ x }}}}" }}}}"#
    ))
    .into()
}

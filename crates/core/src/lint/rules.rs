//! Warnings about references that the gateway's rules would refuse. Only the gateway enforces.
//!
//! A reference that has a variable in its vault or item, an id where the rule has a name, or
//! another case than the rule, cannot be judged here, and gets no warning.

use std::fmt::Display;

use op_contract::backend::Backend;
use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::failure_codes::NOT_ALLOWED;
use op_contract::item_path::{ItemName, ItemPath};
use op_contract::rules::{Grants, REMEDY_FOR_REFUSAL, TextVerdict, cause_of_refusal};
use op_contract::template;

use super::references::{final_env, items};
use super::syntax::{holds_reference, references_in};
use crate::gateway::GatewayFacts;
use crate::message::Warnings;
use crate::pod::Pod;
use crate::settings::Mode;
use crate::targets::Target;

/// What the rules allow one pod.
pub struct PodGrants<'a> {
    grants: Grants<'a>,
    cause: String,
}

impl<'a> PodGrants<'a> {
    /// Returns `None` if the rules are not known, or if no target uses the gateway.
    pub fn of(pod: &Pod<'_>, targets: &[Target<'_>], gateway: GatewayFacts<'a>) -> Option<Self> {
        let (rules, namespace) = gateway.rules?;
        let account = pod.service_account();
        targets.iter().any(uses_gateway).then(|| Self {
            grants: rules.grants(namespace, account),
            // The pod's author chose the account's name, and the API server has not checked it yet.
            cause: cause_of_refusal(namespace, &format!("{account:.253}")),
        })
    }

    /// Whether `text` is, or has in braces, a reference that the rules refuse.
    pub fn refuses_any_in(&self, text: &str) -> bool {
        holds_reference(text) && references_in(text).iter().any(|each| self.refuses(each))
    }

    /// `subject` names the text, as `env "DB_PASSWORD"` does. No message may quote an env value.
    pub fn refusal(&self, subject: impl Display) -> Diagnostic {
        let cause = format!("the gateway will refuse {subject}: {}", self.cause);
        Diagnostic::new(NOT_ALLOWED, cause).with_remedy(REMEDY_FOR_REFUSAL)
    }

    pub fn refuses(&self, reference: &str) -> bool {
        ItemName::of_reference(reference).is_some_and(|name| self.refuses_item(&name))
    }

    fn refuses_item(&self, name: &ItemName) -> bool {
        if name.vault.contains('$') {
            return self.grants.is_empty();
        }
        let item = (!name.item.contains('$')).then_some(name.item.as_str());
        self.grants.judge_text(&name.vault, item) == TextVerdict::Outside
    }
}

pub fn uses_gateway(target: &Target<'_>) -> bool {
    target.backend == Backend::Gateway
}

pub fn check_targets(
    pod: &Pod<'_>,
    targets: &[Target<'_>],
    gateway: GatewayFacts<'_>,
    warnings: &mut Warnings,
) {
    let Some(grants) = PodGrants::of(pod, targets, gateway) else {
        return;
    };
    for target in targets.iter().filter(|target| uses_gateway(target)) {
        let refused = [refused_variables, refused_files, refused_items];
        for (subject, location) in refused.iter().flat_map(|find| find(target, &grants)) {
            if warnings.is_full() {
                return;
            }
            let diagnostic = grants.refusal(subject);
            warnings.push(diagnostic.in_container(target.name()).at(location));
        }
    }
}

/// The subject and the place of each refusal.
type Refusals = Vec<(String, Location)>;

fn refused_variables(target: &Target<'_>, grants: &PodGrants<'_>) -> Refusals {
    if target.delivery.mode() != Mode::Isolated {
        return Vec::new();
    }
    final_env(target)
        .filter(|(name, value)| grants.refuses_any_in(value) && !target.options.is_literal(name))
        .map(|(name, _)| (format!("env {}", Quoted(name)), Location::Env(name.into())))
        .collect()
}

fn refused_files(target: &Target<'_>, grants: &PodGrants<'_>) -> Refusals {
    let mut refusals = Vec::new();
    let Some(files) = target.delivery.file_options() else {
        return refusals;
    };
    for (name, reference) in &files.references {
        if grants.refuses(reference) {
            let location = Location::Setting(format!("file.{name}"));
            refusals.push((format!("file {}", Quoted(name)), location));
        }
    }
    for (name, text) in &files.templates {
        let mut references = template::references(text).flatten();
        if references.any(|reference| grants.refuses(reference)) {
            let location = Location::Setting(format!("template.{name}"));
            refusals.push((format!("template {}", Quoted(name)), location));
        }
    }
    refusals
}

fn refused_items(target: &Target<'_>, grants: &PodGrants<'_>) -> Refusals {
    let mut refusals = Vec::new();
    for (key, item) in items(target) {
        if ItemPath::parse(item).is_some_and(|path| grants.refuses_item(&path.name)) {
            let subject = format!("{} of {}", Quoted(item), key.name());
            refusals.push((subject, Location::Setting(key.name().into())));
        }
    }
    refusals
}

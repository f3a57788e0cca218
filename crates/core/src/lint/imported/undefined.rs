//! References that use a variable which nothing defines.

use std::collections::BTreeSet;
use std::fmt::Display;

use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::expansion;

use super::{Contents, Finding, KnownNamespace};
use crate::codes;
use crate::lint::references::{final_env, items};
use crate::lint::syntax::references_in;
use crate::targets::Target;

/// Finds references that use a `$(VAR)` which nothing defines. The kubelet leaves that text as it
/// is, and the reference is then malformed.
pub(super) fn check_undefined(target: &Target<'_>, known: KnownNamespace<'_>) -> Vec<Finding> {
    let Some(mut defined) = names_from_env_from(target, known.contents) else {
        return Vec::new();
    };
    let mut diagnostics = Vec::new();
    for (name, text) in final_env(target) {
        for reference in references_in(text) {
            if let Some(variable) = first_undefined(&reference, &defined)
                && !target.options.is_literal(name)
            {
                let diagnostic = uses_undefined(format_args!("env {}", Quoted(name)), variable);
                diagnostics.push(diagnostic.at(Location::Env(name.into())));
            }
        }
        // An env value sees only the entries before it. Files and items see all entries.
        defined.insert(name.into());
    }
    if let Some(files) = target.delivery.file_options() {
        for (name, reference) in &files.references {
            if let Some(variable) = first_undefined(reference, &defined) {
                let diagnostic = uses_undefined(format_args!("file {}", Quoted(name)), variable);
                diagnostics.push(diagnostic.at(Location::Setting(format!("file.{name}"))));
            }
        }
    }
    for (key, item) in items(target) {
        if let Some(variable) = first_undefined(item, &defined) {
            let diagnostic = uses_undefined("an item's name", variable);
            diagnostics.push(diagnostic.at(Location::Setting(key.name().into())));
        }
    }
    diagnostics
        .into_iter()
        .map(|diagnostic| Finding {
            diagnostic,
            is_certain: known.has_settings,
        })
        .collect()
}

fn first_undefined<'a>(reference: &'a str, defined: &BTreeSet<String>) -> Option<&'a str> {
    expansion::variables(reference).find(|name| !defined.contains(*name) && !is_service_link(name))
}

fn uses_undefined(subject: impl Display, variable: &str) -> Diagnostic {
    let cause = format!("{subject} uses $({variable:.63}), which is not defined there");
    let remedy = format!(
        "put it earlier in env, or set env.{variable:.63} on the namespace or with --default"
    );
    Diagnostic::new(codes::UNDEFINED_VARIABLE, cause).with_remedy(remedy)
}

/// The names of the variables that `envFrom` defines. Returns `None` if they cannot be known,
/// because an object is not in the input, or is an empty placeholder that another tool fills.
fn names_from_env_from(target: &Target<'_>, contents: &dyn Contents) -> Option<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for (import, prefix) in target.container().env_imports() {
        let data = contents.get(&import).filter(|data| !data.is_empty())?;
        names.extend(data.keys().map(|key| format!("{prefix}{key}")));
    }
    Some(names)
}

/// Whether the name is like those that the kubelet defines for each Service.
fn is_service_link(name: &str) -> bool {
    name.ends_with("_SERVICE_HOST") || name.contains("_PORT")
}

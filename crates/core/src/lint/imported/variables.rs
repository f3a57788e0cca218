//! Variables that come from Secrets and `ConfigMap`s, and variables that nothing defines.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use op_contract::credentials::is_token;
use op_contract::diagnostic::{Diagnostic, Location, Quoted};
use op_contract::reference::SCHEME;
use op_contract::value::{self, Piece};
use op_contract::{expansion, literal, reference};

use super::{CheckedContainer, Contents, Finding, Known, key_location};
use crate::codes;
use crate::lint::references::{final_env, items};
use crate::lint::syntax::{self, TextProblem};
use crate::pod::imports::{Import, ImportKind};
use crate::settings::Mode;
use crate::settings::options::EnvValue;
use crate::targets::Target;

/// The key of a Secret or `ConfigMap` that gives a variable its value.
struct VariableSource {
    import: Import,
    key: String,
    /// Whether an `env` entry names the key. `envFrom` often brings more than the app reads.
    is_named: bool,
}

/// Checks the references in the variables that the container takes from Secrets and `ConfigMap`s.
pub(super) fn check_imported(
    container: &CheckedContainer<'_>,
    contents: &dyn Contents,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, source) in imported_variables(container, contents) {
        let data = contents.get(&source.import);
        let Some(content) = data.and_then(|data| data.get(&source.key)) else {
            continue;
        };
        let finding = match container.target {
            Some(target) => check_in_target(target, &name, &source, content),
            None => check_in_container_left_out(container, &name, &source, content),
        };
        findings.extend(finding);
    }
    findings
}

/// The container's imported variables by name, without those that a later definition replaces.
fn imported_variables(
    container: &CheckedContainer<'_>,
    contents: &dyn Contents,
) -> BTreeMap<String, VariableSource> {
    let mut variables = BTreeMap::new();
    for (import, prefix) in container.observed.container.env_imports() {
        for key in contents.get(&import).into_iter().flat_map(BTreeMap::keys) {
            let source = VariableSource {
                import: import.clone(),
                key: key.clone(),
                is_named: false,
            };
            variables.insert(format!("{prefix}{key}"), source);
        }
    }
    for entry in container.observed.container.env.iter() {
        if let Some(imported) = entry.import() {
            let source = VariableSource {
                import: imported.import,
                key: imported.key,
                is_named: true,
            };
            variables.insert(entry.name.to_string(), source);
        } else {
            variables.remove(&*entry.name);
        }
    }
    if let Some(target) = container.target {
        for addition in &target.additions {
            variables.remove(addition.name);
        }
    }
    variables
}

fn check_in_target(
    target: &Target<'_>,
    name: &str,
    source: &VariableSource,
    content: &[u8],
) -> Option<Finding> {
    if target.options.is_literal(name) {
        return None;
    }
    let mode = target.delivery.mode();
    let text = String::from_utf8_lossy(content);
    let problem = syntax::check_env_value(&text, mode).or_else(|| check_for_variables(&text))?;
    // A broken reference that we try to resolve stops the start, even if the app never reads it.
    let will_be_resolved = match mode {
        Mode::Run => reference::looks_intended(&text),
        Mode::Isolated => true,
        Mode::Files => false,
    };
    Some(Finding {
        diagnostic: variable_diagnostic(problem, name, source),
        is_certain: looks_meant_as_reference(content) && (source.is_named || will_be_resolved),
    })
}

/// The kubelet fills `$(VAR)` only in the values that stand in the pod's spec.
fn check_for_variables(imported_value: &str) -> Option<TextProblem> {
    let references = references_in(imported_value);
    if !references.iter().any(|reference| reference.contains("$(")) {
        return None;
    }
    Some(TextProblem::malformed(
        "has a variable in a reference, but the kubelet fills no $(VAR) there",
        "move it to env",
    ))
}

fn check_in_container_left_out(
    container: &CheckedContainer<'_>,
    name: &str,
    source: &VariableSource,
    content: &[u8],
) -> Option<Finding> {
    if !looks_meant_as_reference(content) || literal::is_among(literal::DEFAULT_PATTERNS, name) {
        return None;
    }
    let problem = TextProblem::new(
        codes::NOT_INJECTED,
        "is a reference, but the container is not injected",
        "add it to inject",
    );
    Some(Finding {
        diagnostic: variable_diagnostic(problem, name, source),
        is_certain: source.is_named && container.expects_secrets,
    })
}

fn variable_diagnostic(problem: TextProblem, name: &str, source: &VariableSource) -> Diagnostic {
    let VariableSource { import, key, .. } = source;
    problem
        .into_diagnostic(format_args!("env {}, from {import},", Quoted(name)))
        .at(key_location(import, key))
}

/// Whether the value looks like a reference, or has a `{{ op://… }}`, even a malformed one.
fn looks_meant_as_reference(content: &[u8]) -> bool {
    if reference::looks_intended(&String::from_utf8_lossy(content)) {
        return true;
    }
    match value::embedded(content) {
        // A value with no reference in braces is a single piece of text.
        Ok(pieces) => pieces.len() > 1,
        Err(_) => true,
    }
}

/// Checks the keys that hold the container's 1Password tokens. These findings are never certain,
/// because a Secret in a manifest may be a placeholder that another tool fills.
pub(super) fn check_tokens(target: &Target<'_>, contents: &dyn Contents) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (import, key) in required_token_keys(target) {
        let Some(data) = contents.get(&import) else {
            continue;
        };
        let (predicate, remedy) = match data.get(&key) {
            None => ("does not exist", "add it, or name the key as name/key"),
            Some(token) if target.delivery.mode() == Mode::Run && token.trim_ascii() != token => (
                "has a line break or a space around the token, which mode run passes on to op",
                "remove it",
            ),
            Some(_) => continue,
        };
        let cause = format!("key {} of {import} {predicate}", Quoted(&key));
        findings.push(Finding {
            diagnostic: Diagnostic::new(codes::BAD_TOKEN_SECRET, cause)
                .with_remedy(remedy)
                .at(key_location(&import, &key)),
            is_certain: false,
        });
    }
    findings
}

/// The object and key of each token that the container's own `env` or its settings require.
fn required_token_keys(target: &Target<'_>) -> Vec<(Import, String)> {
    let mut keys = Vec::new();
    for entry in target.container().env.iter() {
        if is_token(&entry.name)
            && let Some(imported) = entry.import()
            && !imported.is_optional
        {
            keys.push((imported.import, imported.key));
        }
    }
    for addition in &target.additions {
        if let EnvValue::Secret { name, key } = addition.value {
            let secret = Import {
                kind: ImportKind::Secret,
                name: name.into(),
            };
            keys.push((secret, key.into()));
        }
    }
    keys
}

/// Finds references that use a `$(VAR)` which nothing defines. The kubelet leaves that text as it
/// is, and the reference is then malformed.
pub(super) fn check_undefined(target: &Target<'_>, known: Known<'_>) -> Vec<Finding> {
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

/// The value itself if it is a reference, or else the references that it has in braces.
fn references_in(text: &str) -> Vec<String> {
    if text.starts_with(SCHEME) {
        return vec![text.into()];
    }
    let pieces = value::embedded(text.as_bytes()).unwrap_or_default();
    pieces
        .iter()
        .filter_map(Piece::reference)
        .map(|bytes| String::from_utf8_lossy(bytes).into())
        .collect()
}

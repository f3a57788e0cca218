//! References in the variables that come from Secrets and `ConfigMap`s.

use std::collections::BTreeMap;

use op_contract::diagnostic::{Diagnostic, Quoted};
use op_contract::wildcard;
use op_contract::{literal, reference, value};

use super::{CheckedContainer, Contents, Finding, key_location};
use crate::codes;
use crate::lint::syntax::{self, TextProblem, references_in};
use crate::pod::imports::Import;
use crate::settings::Mode;
use crate::targets::Target;

/// The key of a Secret or `ConfigMap` that gives a variable its value.
struct VariableSource {
    import: Import,
    key: String,
    /// Whether the app is taken to read the variable. `envFrom` often brings more than it reads.
    is_read: bool,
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
            Some(target) => check_in_target(target, &name, &source, content)
                .or_else(|| check_rules(container, &name, &source, content)),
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
                is_read: container.reads_all_of_env_from,
            };
            variables.insert(format!("{prefix}{key}"), source);
        }
    }
    for entry in container.observed.container.env.iter() {
        if let Some(imported) = entry.import() {
            let source = VariableSource {
                import: imported.import,
                key: imported.key,
                is_read: true,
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
        is_certain: looks_meant_as_reference(content) && (source.is_read || will_be_resolved),
    })
}

fn check_rules(
    container: &CheckedContainer<'_>,
    name: &str,
    source: &VariableSource,
    content: &[u8],
) -> Option<Finding> {
    let (target, grants) = container.target.zip(container.grants)?;
    let is_resolved = target.delivery.mode() == Mode::Isolated && !target.options.is_literal(name);
    if !is_resolved || !grants.refuses_any_in(&String::from_utf8_lossy(content)) {
        return None;
    }
    let VariableSource { import, key, .. } = source;
    let diagnostic = grants.refusal(format_args!("env {}, from {import}", Quoted(name)));
    Some(Finding {
        diagnostic: diagnostic.at(key_location(import, key)),
        is_certain: true,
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
    if !looks_meant_as_reference(content) || wildcard::matches_any(literal::DEFAULT_PATTERNS, name)
    {
        return None;
    }
    let problem = TextProblem::new(
        codes::NOT_INJECTED,
        "is a reference, but the container is not injected",
        "add it to inject",
    );
    Some(Finding {
        diagnostic: variable_diagnostic(problem, name, source),
        is_certain: container.expects_secrets && source.is_read,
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

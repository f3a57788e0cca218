//! Variables that come from Secrets and `ConfigMap`s, or from nowhere.

use std::collections::{BTreeMap, BTreeSet};

use op_contract::credentials::is_token;
use op_contract::reference::SCHEME;
use op_contract::{expansion, literal, reference, value};

use super::{Contents, Finding, Known, Subject};
use crate::lint::references::{fault_in_value, final_env};
use crate::pod::EnvVar;
use crate::pod::imports::{Import, ImportKind, ImportedKey};
use crate::settings::Mode;
use crate::settings::options::EnvValue;
use crate::targets::Target;
use op_contract::diagnostic::Quoted;

/// Where a variable gets its value.
struct Origin {
    import: Import,
    key: String,
    /// `envFrom` often brings more than the app reads.
    is_named: bool,
}

/// By the variable's name, as far as they are known. Those that a later definition replaces are left out.
fn origins(subject: &Subject<'_>, contents: &dyn Contents) -> BTreeMap<String, Origin> {
    let (container, mut origins) = (subject.observed.container, BTreeMap::new());
    for (import, prefix) in container.env_imports() {
        for key in contents.get(&import).into_iter().flat_map(BTreeMap::keys) {
            origins.insert(
                format!("{prefix}{key}"),
                Origin {
                    import: import.clone(),
                    key: key.clone(),
                    is_named: false,
                },
            );
        }
    }
    for entry in container.env.iter() {
        match entry.import() {
            Some(ImportedKey { import, key, .. }) => origins.insert(
                entry.name.to_string(),
                Origin {
                    import,
                    key,
                    is_named: true,
                },
            ),
            None => origins.remove(&*entry.name),
        };
    }
    for addition in subject.target.iter().flat_map(|target| &target.additions) {
        origins.remove(addition.name);
    }
    origins
}

pub(super) fn about_imported(subject: &Subject<'_>, contents: &dyn Contents) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (
        name,
        Origin {
            import,
            key,
            is_named,
        },
    ) in origins(subject, contents)
    {
        let Some(content) = contents.get(&import).and_then(|keys| keys.get(&key)) else {
            continue;
        };
        let text = String::from_utf8_lossy(content);
        let is_meant = reference::looks_intended(&text)
            || !value::embedded(content).is_ok_and(|all| all.len() <= 1);
        let (fault, is_certain) = match subject.target {
            Some(target) if target.options.is_literal(&name) => continue,
            Some(target) => {
                let mode = target.delivery.mode();
                let is_resolved = mode == Mode::Isolated
                    || (mode == Mode::Run && reference::looks_intended(&text));
                let is_unfilled = references_in(&text)
                    .iter()
                    .any(|reference| reference.contains("$("));
                let unfilled = "has a variable in a reference, but the kubelet fills no $(VAR) there; move it to env";
                let fault =
                    fault_in_value(&text, mode).or_else(|| is_unfilled.then(|| unfilled.into()));
                (fault, is_meant && (is_named || is_resolved))
            }
            None if is_meant && !literal::is_among(literal::DEFAULT_PATTERNS, &name) => {
                let fault = "is a reference, but the container is not injected; add it to inject";
                (Some(fault.into()), is_named && subject.expects_secrets)
            }
            None => continue,
        };
        if let Some(fault) = fault {
            let message = format_args!("env {}, from {import}, {fault}", Quoted(&name));
            findings.push(subject.finding(message, is_certain, Some((&import, &key))));
        }
    }
    findings
}

/// A Secret in a manifest may be a shell that something else fills, so this is never certain.
pub(super) fn about_tokens(subject: &Subject<'_>, contents: &dyn Contents) -> Vec<Finding> {
    let Some(target) = subject.target else {
        return Vec::new();
    };
    let own = target
        .container()
        .env
        .iter()
        .filter(|entry| is_token(&entry.name))
        .filter_map(EnvVar::import);
    let added = target
        .additions
        .iter()
        .filter_map(|addition| match addition.value {
            EnvValue::Secret { name, key } => Some((
                Import {
                    kind: ImportKind::Secret,
                    name: name.into(),
                },
                key.into(),
            )),
            EnvValue::Literal(_) => None,
        });
    let tokens = own
        .filter(|token| !token.is_optional)
        .map(|token| (token.import, token.key))
        .chain(added);
    let judge = |(import, key): (Import, String)| {
        let fault = match contents.get(&import)?.get(&key) {
            None => "does not exist; add it, or name the key as name/key",
            Some(token)
                if target.delivery.mode() == Mode::Run && token.trim_ascii() != &token[..] =>
            {
                "has a line break or a space around the token, which mode run passes on to op; remove it"
            }
            Some(_) => return None,
        };
        Some(subject.finding(
            format_args!("key {} of {import} {fault}", Quoted(&key)),
            false,
            Some((&import, &key)),
        ))
    };
    tokens.filter_map(judge).collect()
}

/// The kubelet leaves `$(VAR)` as it is if nothing defines it, and the reference is then malformed.
pub(super) fn about_undefined(subject: &Subject<'_>, known: Known<'_>) -> Vec<Finding> {
    let Some(target) = subject.target else {
        return Vec::new();
    };
    let Some(mut defined) = imported_names(target, known.contents) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    let mut judge = |what: std::fmt::Arguments<'_>, reference: &str, defined: &BTreeSet<String>| {
        let is_missing = |name: &&str| !defined.contains(*name) && !is_service_link(name);
        if let Some(name) = expansion::variables(reference).find(is_missing) {
            let remedy = format!(
                "put it earlier in env, or set env.{name:.63} on the namespace or with --default"
            );
            let message =
                format_args!("{what} uses $({name:.63}), which is not defined there; {remedy}");
            findings.push(subject.finding(message, known.has_settings, None));
        }
    };
    for (name, text) in final_env(target) {
        for reference in references_in(text)
            .iter()
            .filter(|_| !target.options.is_literal(name))
        {
            judge(format_args!("env {}", Quoted(name)), reference, &defined);
        }
        defined.insert(name.into());
    }
    let files = target.delivery.files();
    for (name, reference) in files.iter().flat_map(|files| &files.references) {
        judge(format_args!("file {}", Quoted(name)), reference, &defined);
    }
    for item in files
        .iter()
        .flat_map(|files| &files.items)
        .chain(&target.options.env_items)
    {
        judge(format_args!("an item's name"), item, &defined);
    }
    findings
}

/// `None` if it imports an object that is not known, or an empty one for something else to fill.
fn imported_names(target: &Target<'_>, contents: &dyn Contents) -> Option<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for (import, prefix) in target.container().env_imports() {
        let data = contents.get(&import).filter(|data| !data.is_empty())?;
        names.extend(data.keys().map(|key| format!("{prefix}{key}")));
    }
    Some(names)
}

/// The kubelet defines these for each Service.
fn is_service_link(name: &str) -> bool {
    name.ends_with("_SERVICE_HOST") || name.contains("_PORT")
}

fn references_in(text: &str) -> Vec<String> {
    if text.starts_with(SCHEME) {
        return vec![text.into()];
    }
    let pieces = value::embedded(text.as_bytes()).unwrap_or_default();
    pieces
        .iter()
        .filter_map(value::Piece::reference)
        .map(|bytes| String::from_utf8_lossy(bytes).into())
        .collect()
}

//! Mistakes that show only beside a pod's Secrets and `ConfigMap`s, which admission never reads.

mod files;
mod variables;

use std::collections::BTreeMap;

use crate::observe::{Observation, Observed};
use crate::pod::imports::{Import, ImportKind};
use crate::settings::{self, Key, Sources};
use crate::targets::Target;
use op_contract::diagnostic::{Diagnostic, Location};

/// The content of a Secret or `ConfigMap`, by key.
pub type Data = BTreeMap<String, Vec<u8>>;

pub trait Contents {
    /// `None` if it is not known.
    fn get(&self, import: &Import) -> Option<&Data>;
}

pub struct Finding {
    pub diagnostic: Diagnostic,
    /// False if the pod may work all the same, as when its app never reads the value.
    pub is_certain: bool,
}

/// All that is known of a pod's namespace.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub contents: &'a dyn Contents,
    /// If not, the namespace may define variables.
    pub has_settings: bool,
}

/// One of the pod's own containers.
struct Subject<'a> {
    observed: &'a Observed<'a>,
    /// `None` if it is not injected.
    target: Option<&'a Target<'a>>,
    /// Whether it is likely to use a reference as the secret.
    expects_secrets: bool,
    /// `render-volumes: none` says so, in any mode.
    wants_files_unrendered: bool,
}

impl Subject<'_> {
    fn finding(
        &self,
        message: std::fmt::Arguments<'_>,
        is_certain: bool,
        key: Option<(&Import, &str)>,
    ) -> Finding {
        let location = key.map_or(Location::Whole, |(import, key)| {
            let (name, key) = (import.name.clone(), key.to_owned());
            match import.kind {
                ImportKind::Secret => Location::SecretKey { name, key },
                ImportKind::ConfigMap => Location::ConfigMapKey { name, key },
            }
        });
        let diagnostic = Diagnostic::new(crate::codes::UNRESOLVED_REFERENCE, message)
            .in_container(self.observed.name())
            .at(location);
        Finding {
            diagnostic,
            is_certain,
        }
    }
}

pub fn about_imports(
    observation: &Observation<'_>,
    sources: &Sources<'_>,
    targets: &[Target<'_>],
    known: Known<'_>,
) -> Vec<Finding> {
    let exclude = sources.for_pod(Key::Exclude);
    let is_excluded = |name: &str| {
        exclude.is_some_and(|setting| settings::list(setting.value).any(|word| word == name))
    };
    // An empty `inject` says that none is wanted.
    if targets.is_empty() && settings::inject(&observation.pod.metadata).is_some() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for observed in observation
        .containers
        .iter()
        .filter(|observed| observed.role.is_none())
    {
        let target = targets
            .iter()
            .find(|target| target.observed.place == observed.place);
        if target.is_none() && is_excluded(observed.name()) {
            continue;
        }
        let subject = Subject {
            observed,
            target,
            expects_secrets: !targets.is_empty() && !calls_op(observed),
            wants_files_unrendered: renders_no_volume(sources, observed.name()),
        };
        findings.extend(variables::about_imported(&subject, known.contents));
        findings.extend(variables::about_tokens(&subject, known.contents));
        findings.extend(variables::about_undefined(&subject, known));
        findings.extend(files::about_mounted(
            &subject,
            observation.pod,
            known.contents,
        ));
    }
    findings
}

fn renders_no_volume(sources: &Sources<'_>, container: &str) -> bool {
    let own = sources.for_container(container, []);
    own.iter().any(|setting| {
        setting.key == Some(Key::RenderVolumes) && setting.value.trim() == settings::NONE
    })
}

/// Whether its own command resolves references.
fn calls_op(observed: &Observed<'_>) -> bool {
    let words: Vec<&str> = observed
        .container
        .argv()
        .flat_map(str::split_whitespace)
        .collect();
    let is_op = |word: &str| word.rsplit(['/', '(', '`']).next() == Some("op");
    let is_resolving = |verb: &str| {
        matches!(verb, "read" | "inject") || (verb == "run" && observed.wrapper.is_none())
    };
    words
        .windows(2)
        .any(|pair| is_op(pair[0]) && is_resolving(pair[1]))
}

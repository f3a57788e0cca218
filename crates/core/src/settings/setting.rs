//! One setting as a source gives it, before its value is parsed.

use std::collections::BTreeSet;
use std::fmt;

use op_contract::diagnostic::{Location, Quoted};

use super::table::Key;
use super::values;
use crate::pod::DOMAIN;

/// 1Password's Operator has keys in the same domain. They are neither settings nor mistakes.
const OPERATOR_KEYS: [&str; 5] = [
    "item-path",
    "item-name",
    "item-version",
    "auto-restart",
    "last-restarted",
];

/// Where a setting comes from. The variants go from the nearest source to the farthest, and the
/// nearest source wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingSource {
    PodAnnotation,
    PodLabel,
    /// The setting was recovered from what an earlier pass added to the pod.
    Earlier,
    Namespace,
    /// A rule of the gateway names the pod's namespace.
    Rule,
    Chart,
}

impl SettingSource {
    pub fn is_pod(self) -> bool {
        matches!(self, Self::PodAnnotation | Self::PodLabel)
    }
}

impl fmt::Display for SettingSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PodAnnotation => "annotation",
            Self::PodLabel => "label",
            Self::Earlier => "the pod's recorded setting",
            Self::Namespace => "namespace annotation",
            Self::Rule => "gateway rule's",
            Self::Chart => "cluster default",
        })
    }
}

/// The examples on the fields are for the key `web.operator.1password.io/env.STAGE`.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The whole key of the annotation or label.
    pub written: &'a str,
    /// The container that the key names, such as `web`. With `None`, the setting is for all.
    pub scope: Option<&'a str>,
    /// The part of the key that follows the domain, such as `env.STAGE`.
    pub name: &'a str,
    /// This is `None` if there is no setting of that name.
    pub key: Option<Key>,
    pub value: &'a str,
    pub source: SettingSource,
    /// The source that messages name. It differs from `source` only for a setting of an earlier
    /// pass, whose value the namespace or the chart still gives.
    pub shown_source: SettingSource,
}

impl<'a> Setting<'a> {
    /// Reads an annotation or label. Returns `None` if its key belongs to another tool.
    pub(crate) fn read(written: &'a str, value: &'a str, source: SettingSource) -> Option<Self> {
        let (scope, name) = split_key(written)?;
        if OPERATOR_KEYS.contains(&name) {
            return None;
        }
        Some(Self {
            written,
            scope,
            name,
            key: Key::parse(name),
            value,
            source,
            shown_source: source,
        })
    }

    /// What a rule of the gateway says for the pods of its namespaces.
    pub fn of_rule() -> [Self; 2] {
        [(Key::Mode, "isolated"), (Key::Resolver, "gateway")].map(|(key, value)| Self {
            written: key.name(),
            scope: None,
            name: key.name(),
            key: Some(key),
            value,
            source: SettingSource::Rule,
            shown_source: SettingSource::Rule,
        })
    }

    /// If this setting is from an earlier pass and `farther` has its value, then that pass took it
    /// from `farther`, which is what the user wrote.
    pub(super) fn trace_to(&mut self, farther: &Self) {
        if self.shown_source == SettingSource::Earlier && self.has_value_of(farther) {
            self.written = farther.written;
            self.shown_source = farther.source;
        }
    }

    /// An earlier pass keeps a value in its own spelling, such as `300s` for `5m`.
    fn has_value_of(&self, other: &Self) -> bool {
        let (own, other) = (self.value.trim(), other.value.trim());
        match self.key {
            Some(Key::Refresh) => values::interval(own) == values::interval(other),
            Some(Key::FileMode) => values::file_mode(own) == values::file_mode(other),
            // A pod records only those of the listed volumes that it has.
            Some(Key::RenderVolumes) => {
                let listed: BTreeSet<&str> = values::list(other).collect();
                values::list(own).all(|volume| listed.contains(volume))
            }
            _ => values::list(own).eq(values::list(other)),
        }
    }

    /// The `STAGE` of `env.STAGE`. It is empty if the setting is not of a family.
    pub fn suffix(&self) -> &'a str {
        self.name.split_once('.').map_or("", |(_, suffix)| suffix)
    }

    /// Where the setting is written. The other sources are in no manifest.
    pub fn location(&self) -> Location {
        match self.source {
            SettingSource::PodAnnotation | SettingSource::PodLabel => {
                Location::Key(self.written.into())
            }
            SettingSource::Namespace => Location::NamespaceAnnotation(self.written.into()),
            SettingSource::Earlier | SettingSource::Rule | SettingSource::Chart => Location::Whole,
        }
    }

    /// Whether the pod itself gives the setting a value. An empty value only cancels a default.
    pub fn is_set_by_pod(&self) -> bool {
        self.source.is_pod() && !self.value.is_empty()
    }

    pub fn is_pod_wide(&self) -> bool {
        self.key.is_some_and(|key| key.facts().is_pod_wide)
    }

    /// A sort key that puts the winning setting first. The nearer source wins, and within one
    /// source a key that names the container beats a key that does not.
    pub fn distance(&self) -> (SettingSource, bool) {
        (self.source, self.scope.is_none())
    }
}

/// Displays the setting's source and key. It never displays the value, which may be a secret.
impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = match self.shown_source {
            SettingSource::Chart | SettingSource::Rule | SettingSource::Earlier => self.name,
            _ => self.written,
        };
        write!(f, "{} {}", self.shown_source, Quoted(key))
    }
}

/// Splits `[<container>.]operator.1password.io/<name>` into the container and the name.
pub(super) fn split_key(key: &str) -> Option<(Option<&str>, &str)> {
    let (prefix, name) = key.split_once('/')?;
    let before_domain = prefix.strip_suffix(DOMAIN)?;
    if before_domain.is_empty() {
        return Some((None, name));
    }
    let container = before_domain.strip_suffix('.')?;
    Some((Some(container), name))
}

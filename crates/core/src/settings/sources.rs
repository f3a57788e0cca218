//! Finds each setting's nearest source.

use std::fmt;

use super::key::{Key, Reach};
use super::values::list;
use crate::pod::{DOMAIN, Metadata};
use op_contract::diagnostic::{Location, Quoted};

pub const INJECT: &str = "operator.1password.io/inject";
pub const STATUS: &str = "operator.1password.io/status";

/// Keys of 1Password's Operator, which shares the domain.
const OPERATOR_KEYS: [&str; 5] = [
    "item-path",
    "item-name",
    "item-version",
    "auto-restart",
    "last-restarted",
];

/// Nearest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingSource {
    PodAnnotation,
    PodLabel,
    /// Read back from a pod that is already injected.
    Earlier,
    Namespace,
    Chart,
}

impl SettingSource {
    pub fn is_pod(self) -> bool {
        self <= Self::PodLabel
    }
}

impl fmt::Display for SettingSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PodAnnotation => "annotation",
            Self::PodLabel => "label",
            Self::Earlier => "the earlier injection's",
            Self::Namespace => "namespace annotation",
            Self::Chart => "cluster default",
        })
    }
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// The whole key of the annotation or label.
    pub written: &'a str,
    /// The container that it is for, if it names one.
    pub scope: Option<&'a str>,
    /// What follows the domain.
    pub name: &'a str,
    /// `None` if there is no setting of that name.
    pub key: Option<Key>,
    pub value: &'a str,
    pub source: SettingSource,
}

impl<'a> Setting<'a> {
    /// The `STAGE` of `env.STAGE`.
    pub fn member(&self) -> &'a str {
        self.name.split_once('.').map_or("", |(_, member)| member)
    }

    /// Where the setting stands. The chart's defaults and an earlier pass are in no manifest.
    pub fn location(&self) -> Location {
        match self.source {
            SettingSource::PodAnnotation | SettingSource::PodLabel => {
                Location::Key(self.written.into())
            }
            SettingSource::Namespace => Location::NamespaceAnnotation(self.written.into()),
            SettingSource::Earlier | SettingSource::Chart => Location::Whole,
        }
    }

    /// Whether the pod itself gives the setting a value. An empty value only cancels a default.
    pub fn is_set_by_pod(&self) -> bool {
        self.source.is_pod() && !self.value.is_empty()
    }

    pub fn is_pod_wide(&self) -> bool {
        self.key
            .is_some_and(|key| key.facts().reach != Reach::Container)
    }

    /// Lower is nearer.
    pub fn distance(&self) -> (SettingSource, bool) {
        (self.source, self.scope.is_none())
    }
}

/// Displays where the setting stands, never its value.
impl fmt::Display for Setting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = if matches!(self.source, SettingSource::Chart | SettingSource::Earlier) {
            self.name
        } else {
            self.written
        };
        write!(f, "{} {}", self.source, Quoted(key))
    }
}

/// Splits `[<container>.]operator.1password.io/<setting>`.
fn split_key(key: &str) -> Option<(Option<&str>, &str)> {
    let (prefix, name) = key.split_once('/')?;
    match prefix.strip_suffix(DOMAIN)? {
        "" => Some((None, name)),
        scope => Some((Some(scope.strip_suffix('.')?), name)),
    }
}

pub fn inject<'a>(metadata: &'a Metadata<'_>) -> Option<&'a str> {
    metadata
        .annotations
        .get(INJECT)
        .or_else(|| metadata.labels.get(INJECT))
}

/// Whether the pod names containers to inject. An empty `inject` names none.
pub fn is_requested(metadata: &Metadata<'_>) -> bool {
    inject(metadata).is_some_and(|names| list(names).next().is_some())
}

/// Settings that a namespace or the chart hands down to pods.
#[derive(Clone, Default)]
pub struct Defaults(Vec<(String, String)>);

impl Defaults {
    pub fn from_annotations(annotations: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(
            annotations
                .into_iter()
                .filter(|(key, _)| split_key(key).is_some())
                .collect(),
        )
    }

    /// From names without the domain, as the chart's `defaults` has them.
    pub fn from_names(settings: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(
            settings
                .into_iter()
                .map(|(name, value)| (format!("{DOMAIN}/{name}"), value))
                .collect(),
        )
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn settings(&self, source: SettingSource) -> impl Iterator<Item = Setting<'_>> {
        read(self.0.iter().map(|(key, value)| (&**key, &**value)), source)
    }
}

fn read<'a>(
    entries: impl Iterator<Item = (&'a str, &'a str)>,
    source: SettingSource,
) -> impl Iterator<Item = Setting<'a>> {
    entries.filter_map(move |(written, value)| {
        let (scope, name) = split_key(written)?;
        (!OPERATOR_KEYS.contains(&name)).then_some(Setting {
            written,
            scope,
            name,
            key: Key::parse(name),
            value,
            source,
        })
    })
}

pub fn on_object<'a>(metadata: &'a Metadata<'_>) -> impl Iterator<Item = Setting<'a>> {
    read(metadata.annotations.iter(), SettingSource::PodAnnotation)
        .chain(read(metadata.labels.iter(), SettingSource::PodLabel))
}

/// Every setting in reach of one pod, sorted by scope, name and distance.
pub struct Sources<'a>(Vec<Setting<'a>>);

impl<'a> Sources<'a> {
    pub fn new(metadata: &'a Metadata<'_>, namespace: &'a Defaults, chart: &'a Defaults) -> Self {
        let mut all: Vec<_> = on_object(metadata)
            .chain(namespace.settings(SettingSource::Namespace))
            .chain(chart.settings(SettingSource::Chart))
            .collect();
        all.sort_unstable_by_key(|setting| (setting.scope, setting.name, setting.source));
        Self(all)
    }

    pub fn all(&self) -> &[Setting<'a>] {
        &self.0
    }

    pub fn scoped_to(&self, scope: Option<&str>) -> &[Setting<'a>] {
        let start = self.0.partition_point(|setting| setting.scope < scope);
        &self.0[start..self.0.partition_point(|setting| setting.scope <= scope)]
    }

    pub fn for_pod(&self, key: Key) -> Option<&Setting<'a>> {
        self.scoped_to(None)
            .iter()
            .find(|setting| setting.key == Some(key))
    }

    /// The names in the nearest `exclude`.
    pub fn excluded_containers(&self) -> impl Iterator<Item = &'a str> {
        list(
            self.for_pod(Key::Exclude)
                .map_or("", |setting| setting.value),
        )
    }

    /// The nearest source of each setting, by name. An empty value cancels those behind it.
    pub fn for_container(
        &self,
        container: &str,
        earlier: impl IntoIterator<Item = Setting<'a>>,
    ) -> Vec<Setting<'a>> {
        let mut settings = [self.scoped_to(None), self.scoped_to(Some(container))].concat();
        settings.extend(earlier);
        settings.sort_by_key(|setting| (setting.name, setting.distance()));
        settings.dedup_by_key(|setting| setting.name);
        settings
    }
}

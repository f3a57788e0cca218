//! Collects the settings of a pod, its namespace and the chart, and finds the nearest of each.

use super::setting::{Setting, SettingSource, split_key};
use super::table::Key;
use super::values::list;
use crate::pod::{DOMAIN, Metadata};

pub const INJECT: &str = "operator.1password.io/inject";
pub const STATUS: &str = "operator.1password.io/status";

/// The value of `inject`, from the annotation or else from the label.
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

/// The settings in an object's own annotations and labels.
pub fn on_object<'a>(metadata: &'a Metadata<'_>) -> impl Iterator<Item = Setting<'a>> {
    let annotations = read(metadata.annotations.iter(), SettingSource::PodAnnotation);
    let labels = read(metadata.labels.iter(), SettingSource::PodLabel);
    annotations.chain(labels)
}

fn read<'a>(
    entries: impl Iterator<Item = (&'a str, &'a str)>,
    source: SettingSource,
) -> impl Iterator<Item = Setting<'a>> {
    entries.filter_map(move |(key, value)| Setting::read(key, value, source))
}

/// The settings that a pod inherits from one source. Each is a whole key and its value.
#[derive(Clone, Default)]
pub struct Defaults(Vec<(String, String)>);

impl Defaults {
    /// Keeps only the annotations in our domain.
    pub fn from_annotations(annotations: impl IntoIterator<Item = (String, String)>) -> Self {
        let in_our_domain = annotations
            .into_iter()
            .filter(|(key, _)| split_key(key).is_some());
        Self(in_our_domain.collect())
    }

    /// Takes names without the domain, as the chart's `defaults` has them.
    pub fn from_names(settings: impl IntoIterator<Item = (String, String)>) -> Self {
        let with_domain = settings
            .into_iter()
            .map(|(name, value)| (format!("{DOMAIN}/{name}"), value));
        Self(with_domain.collect())
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub fn settings(&self, source: SettingSource) -> impl Iterator<Item = Setting<'_>> {
        let entries = self
            .0
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        read(entries, source)
    }
}

/// Every setting that any source gives to one pod, sorted by scope, name and source.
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

    /// The settings whose key names this container or, with `None`, names no container.
    pub fn scoped_to(&self, scope: Option<&str>) -> &[Setting<'a>] {
        let start = self.0.partition_point(|setting| setting.scope < scope);
        let end = self.0.partition_point(|setting| setting.scope <= scope);
        &self.0[start..end]
    }

    /// The nearest setting that has this key and names no container.
    pub fn for_pod(&self, key: Key) -> Option<&Setting<'a>> {
        self.scoped_to(None)
            .iter()
            .find(|setting| setting.key == Some(key))
    }

    /// The names in the nearest `exclude`.
    pub fn excluded_containers(&self) -> impl Iterator<Item = &'a str> {
        let exclude = self.for_pod(Key::Exclude);
        list(exclude.map_or("", |setting| setting.value))
    }

    /// The nearest setting of each name, sorted by name. A setting with an empty value is kept, and
    /// so cancels the farther settings of its name. `earlier` are the settings of an earlier pass.
    pub fn for_container(
        &self,
        container: &str,
        earlier: impl IntoIterator<Item = Setting<'a>>,
    ) -> Vec<Setting<'a>> {
        let mut settings = [self.scoped_to(None), self.scoped_to(Some(container))].concat();
        settings.extend(earlier);
        settings.sort_by_key(|setting| (setting.name, setting.distance()));
        settings.dedup_by(|farther, nearest| {
            let is_same_name = farther.name == nearest.name;
            if is_same_name {
                nearest.trace_to(farther);
            }
            is_same_name
        });
        settings
    }
}

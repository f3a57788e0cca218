//! An index of the pod's volumes, which all targets share. Each fact is worked out at most once,
//! and only if a target asks for it.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use op_contract::refresh;

use crate::names::SECRETS_PREFIX;
use crate::observe::HelperRole;
use crate::pod::{Pod, Projection, Volume, VolumeMount, segments};

pub struct PodVolumes<'a> {
    pod: &'a Pod<'a>,
    by_name: OnceCell<BTreeMap<&'a str, IndexedVolume<'a>>>,
    mounted_beyond_refresh: OnceCell<BTreeSet<&'a str>>,
}

struct IndexedVolume<'a> {
    volume: &'a Volume<'a>,
    projection: OnceCell<Option<Projection>>,
}

impl<'a> PodVolumes<'a> {
    pub fn new(pod: &'a Pod<'a>) -> Self {
        Self {
            pod,
            by_name: OnceCell::new(),
            mounted_beyond_refresh: OnceCell::new(),
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_name().contains_key(name)
    }

    /// The volume of this name, if it is a Secret, `ConfigMap` or projected volume. Only those can
    /// hold references.
    pub fn projected(&self, name: &str) -> Option<(&'a Volume<'a>, Projection)> {
        let IndexedVolume { volume, projection } = self.by_name().get(name)?;
        let projection = (*projection.get_or_init(|| volume.projection()))?;
        Some((volume, projection))
    }

    /// Whether one of the pod's own containers mounts this secrets volume other than by the folder
    /// that the sidecar keeps current. Such a mount would miss the refreshed files.
    pub fn is_mounted_beyond_refresh(&self, secrets_volume: &str) -> bool {
        self.mounted_beyond_refresh
            .get_or_init(|| secrets_mounted_beyond_refresh(self.pod))
            .contains(secrets_volume)
    }

    fn by_name(&self) -> &BTreeMap<&'a str, IndexedVolume<'a>> {
        self.by_name.get_or_init(|| {
            let volumes = self.pod.spec.volumes.iter();
            volumes
                .map(|volume| {
                    (
                        &*volume.name,
                        IndexedVolume {
                            volume,
                            projection: OnceCell::new(),
                        },
                    )
                })
                .collect()
        })
    }
}

fn secrets_mounted_beyond_refresh<'a>(pod: &'a Pod<'a>) -> BTreeSet<&'a str> {
    pod.containers()
        .filter(|(_, container)| HelperRole::of(container).is_none())
        .flat_map(|(_, container)| container.volume_mounts.iter())
        .filter(|mount| mount.name.starts_with(SECRETS_PREFIX))
        .filter(|mount| segments(SubPath::of(mount).text) != [refresh::FOLDER])
        .map(|mount| &*mount.name)
        .collect()
}

/// The part of its volume that a mount shows.
#[derive(Clone, Copy)]
pub struct SubPath<'a> {
    /// This is empty if the mount shows the whole volume.
    pub text: &'a str,
    /// Whether the text is a `subPathExpr`, which may use `$(VAR)`.
    pub is_expression: bool,
}

impl<'a> SubPath<'a> {
    pub fn of(mount: &'a VolumeMount<'a>) -> Self {
        match mount.sub_path_expr.as_deref() {
            Some(text) if !text.is_empty() => Self {
                text,
                is_expression: true,
            },
            _ => Self {
                text: mount.sub_path.as_deref().unwrap_or_default(),
                is_expression: false,
            },
        }
    }
}

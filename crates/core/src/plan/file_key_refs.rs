//! Finds the init containers that write what a `fileKeyRef` reads. The kubelet reads the file when the container starts,
//! so a fetch with a copy of that entry must start after them.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::observe::{Observation, Observed};
use crate::pod::{ContainerIndex, ValueFrom};
use crate::targets::Target;

pub struct Writers<'a> {
    observation: &'a Observation<'a>,
    /// Each list is in the pod's order.
    by_volume: OnceCell<BTreeMap<&'a str, Vec<ContainerIndex>>>,
}

impl<'a> Writers<'a> {
    pub fn new(observation: &'a Observation<'a>) -> Self {
        Self {
            observation,
            by_volume: OnceCell::new(),
        }
    }

    pub fn last_before(&self, target: &Target<'_>) -> Option<ContainerIndex> {
        let sources = target
            .container()
            .env
            .iter()
            .filter_map(|entry| entry.value_from);
        let files = sources.filter_map(|source| ValueFrom::read(source).file_key_ref);
        let writers = files.filter_map(|file| {
            let all = self.by_volume().get(&*file.volume_name)?;
            all[..all.partition_point(|writer| *writer < target.observed.place)]
                .last()
                .copied()
        });
        writers.max()
    }

    fn by_volume(&self) -> &BTreeMap<&'a str, Vec<ContainerIndex>> {
        self.by_volume.get_or_init(|| {
            let mut by_volume: BTreeMap<&str, Vec<ContainerIndex>> = BTreeMap::new();
            // A guest has merely been given the app's mounts.
            let may_write = |observed: &&Observed<'_>| {
                matches!(observed.place, ContainerIndex::Init(_)) && !observed.is_guest
            };
            for observed in self.observation.containers.iter().filter(may_write) {
                for mount in observed
                    .container
                    .volume_mounts
                    .iter()
                    .filter(|mount| mount.read_only != Some(true))
                {
                    by_volume
                        .entry(&mount.name)
                        .or_default()
                        .push(observed.place);
                }
            }
            by_volume
        })
    }
}

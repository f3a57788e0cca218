//! Finds the init containers that write what a `fileKeyRef` reads. The kubelet reads the file when the container starts,
//! so a fetch with a copy of that entry must start after them.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::inject::targets::Target;
use crate::pod::{Place, Pod, ValueFrom};

pub struct Writers<'a> {
    pod: &'a Pod<'a>,
    /// Each list is in the pod's order.
    by_volume: OnceCell<BTreeMap<&'a str, Vec<Place>>>,
}

impl<'a> Writers<'a> {
    pub fn new(pod: &'a Pod<'a>) -> Self {
        Self { pod, by_volume: OnceCell::new() }
    }

    pub fn last_before(&self, target: &Target<'_>) -> Option<Place> {
        let sources = target.container().env.iter().filter_map(|entry| entry.value_from);
        let files = sources.filter_map(|source| ValueFrom::read(source).file_key_ref);
        let writers = files.filter_map(|file| {
            let all = self.by_volume().get(&*file.volume_name)?;
            all[..all.partition_point(|writer| *writer < target.observed.place)].last().copied()
        });
        writers.max()
    }

    fn by_volume(&self) -> &BTreeMap<&'a str, Vec<Place>> {
        self.by_volume.get_or_init(|| {
            let mut by_volume: BTreeMap<&str, Vec<Place>> = BTreeMap::new();
            for (index, container) in self.pod.spec.init_containers.iter().enumerate() {
                for mount in container.volume_mounts.iter().filter(|mount| mount.read_only != Some(true)) {
                    by_volume.entry(&mount.name).or_default().push(Place::Init(index));
                }
            }
            by_volume
        })
    }
}

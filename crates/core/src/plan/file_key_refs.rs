//! Finds the init containers that write the files which env entries read by `fileKeyRef`.
//!
//! The kubelet reads such a file when it starts the container. So a fetch that has a copy of the
//! entry must start after the init container that writes the file.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::observe::Observation;
use crate::pod::{ContainerIndex, ValueFrom};
use crate::targets::Target;

type WritersByVolume<'a> = BTreeMap<&'a str, Vec<ContainerIndex>>;

pub struct FileWriters<'a> {
    observation: &'a Observation<'a>,
    /// Few pods have a `fileKeyRef`, so this is worked out only when it is needed.
    by_volume: OnceCell<WritersByVolume<'a>>,
}

impl<'a> FileWriters<'a> {
    pub fn new(observation: &'a Observation<'a>) -> Self {
        Self {
            observation,
            by_volume: OnceCell::new(),
        }
    }

    /// The last init container before the target that may write a file which the target reads.
    pub fn last_before(&self, target: &Target<'_>) -> Option<ContainerIndex> {
        let env = target.container().env.iter();
        env.filter_map(|entry| ValueFrom::read(entry.value_from?).file_key_ref)
            .filter_map(|file| self.last_writer(&file.volume_name, target.observed.place))
            .max()
    }

    fn last_writer(&self, volume: &str, reader: ContainerIndex) -> Option<ContainerIndex> {
        let writers = self
            .by_volume
            .get_or_init(|| writers_by_volume(self.observation))
            .get(volume)?;
        let earlier = writers.partition_point(|writer| *writer < reader);
        writers[..earlier].last().copied()
    }
}

/// For each volume, the init containers that mount it writable, in the pod's order.
fn writers_by_volume<'a>(observation: &Observation<'a>) -> WritersByVolume<'a> {
    let mut by_volume = WritersByVolume::new();
    for observed in &observation.containers {
        // A guest has only been given a copy of the app's mounts, and does not write the file.
        if !matches!(observed.place, ContainerIndex::Init(_)) || observed.is_guest {
            continue;
        }
        for mount in observed.container.volume_mounts.iter() {
            if mount.read_only != Some(true) {
                by_volume
                    .entry(&mount.name)
                    .or_default()
                    .push(observed.place);
            }
        }
    }
    by_volume
}

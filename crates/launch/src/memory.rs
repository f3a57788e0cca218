//! Keeps a round of the sidecar within its container's memory limit.
//!
//! On cgroup v2, the kernel kills every process of a container that passes its limit. That would
//! take the sidecar too, and make the pod unready. So a round that would not fit must fail first.
//! The files count against the limit as well, because their volumes are in memory.

use std::fs;
use std::io;
use std::path::Path;

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::FETCH_FAILED;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub const REMEDY: &str = "raise refresh.resources.limits.memory in the chart's values";

const CGROUP_ROOT: &str = "/sys/fs/cgroup";
const MIB: u64 = 1 << 20;
/// This is left for the pages of the programs, and for the kernel's own needs.
const MARGIN: u64 = 4 * MIB;

/// In bytes.
#[derive(PartialEq, Debug)]
struct ContainerMemory {
    limit: u64,
    /// What the kernel cannot reclaim: the memory of processes, and files in memory.
    used: u64,
}

impl ContainerMemory {
    /// Returns `None` if the container has no limit, or does not show its cgroup.
    fn read(root: &Path) -> Option<Self> {
        Self::read_files(root, "memory.max", "anon")
            .or_else(|| Self::read_files(&root.join("memory"), "memory.limit_in_bytes", "rss"))
    }

    /// The two versions of cgroups differ in the names of the limit and of the processes' memory.
    fn read_files(folder: &Path, limit_file: &str, process_key: &str) -> Option<Self> {
        let limit = fs::read_to_string(folder.join(limit_file)).ok()?;
        let statistics = fs::read_to_string(folder.join("memory.stat")).ok()?;
        let mut used = 0;
        for (key, bytes) in statistics.lines().filter_map(|line| line.split_once(' ')) {
            if key == process_key || key == "shmem" {
                used += bytes.parse::<u64>().ok()?;
            }
        }
        Some(Self {
            limit: limit.trim().parse().ok()?,
            used,
        })
    }

    fn room(&self) -> u64 {
        self.limit.saturating_sub(self.used + MARGIN)
    }

    fn ensure_room(&self, bytes: u64, purpose: &str) -> Result<(), Box<Diagnostic>> {
        if bytes <= self.room() {
            return Ok(());
        }
        let cause = format!(
            "the sidecar needs {} MiB {purpose}, and has {} MiB left of its {} MiB",
            bytes.div_ceil(MIB),
            self.room() / MIB,
            self.limit / MIB
        );
        Err(Diagnostic::new(FETCH_FAILED, cause)
            .with_remedy(REMEDY)
            .into())
    }
}

fn of_own_container() -> Option<ContainerMemory> {
    ContainerMemory::read(Path::new(CGROUP_ROOT))
}

/// Makes an allocation that would not fit abort this process alone. A child would inherit the
/// limit, so a round that runs `op` must not call this.
pub fn limit_own_heap() -> io::Result<()> {
    let Some(memory) = of_own_container() else {
        return Ok(());
    };
    // A core dump would hold the secrets.
    for (resource, bytes) in [(Resource::Core, 0), (Resource::Data, memory.room())] {
        let current = getrlimit(resource);
        let lowered = Some(current.current.map_or(bytes, |limit| limit.min(bytes)));
        setrlimit(
            resource,
            Rlimit {
                current: lowered,
                ..current
            },
        )?;
    }
    Ok(())
}

/// Nothing tells how much `op` will take, so it gets half of the limit, and at most 128 MiB.
pub fn ensure_room_for_op() -> Result<(), Box<Diagnostic>> {
    of_own_container().map_or(Ok(()), |memory| {
        memory.ensure_room((memory.limit / 2).min(128 * MIB), "to run op")
    })
}

pub fn ensure_room_for_files(bytes: usize) -> Result<(), Box<Diagnostic>> {
    of_own_container().map_or(Ok(()), |memory| {
        memory.ensure_room(bytes as u64, "for the new files")
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{ContainerMemory, MIB};

    fn read(files: &[(&str, &str)]) -> Option<ContainerMemory> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("memory")).unwrap();
        for (name, content) in files {
            fs::write(root.path().join(name), content).unwrap();
        }
        ContainerMemory::read(root.path())
    }

    #[test]
    fn both_versions_of_cgroups_are_read_without_the_page_cache() {
        let expected = Some(ContainerMemory {
            limit: 1000,
            used: 30,
        });
        let of_v2 = ("memory.stat", "anon 10\nfile 500\nshmem 20\nanon_thp 10\n");
        assert_eq!(read(&[("memory.max", "1000\n"), of_v2]), expected);
        assert_eq!(read(&[("memory.max", "max\n"), of_v2]), None);

        let of_v1 = (
            "memory/memory.stat",
            "cache 500\nrss 10\nshmem 20\ntotal_rss 10\n",
        );
        assert_eq!(
            read(&[("memory/memory.limit_in_bytes", "1000\n"), of_v1]),
            expected
        );
        assert_eq!(read(&[]), None);
    }

    #[test]
    fn a_refusal_names_the_amounts_and_the_limit_to_raise() {
        let memory = ContainerMemory {
            limit: 64 * MIB,
            used: 45 * MIB,
        };
        assert!(memory.ensure_room(15 * MIB, "for it").is_ok());
        assert_eq!(
            memory
                .ensure_room(15 * MIB + 1, "for it")
                .unwrap_err()
                .message(),
            "the sidecar needs 16 MiB for it, and has 15 MiB left of its 64 MiB; \
             raise refresh.resources.limits.memory in the chart's values"
        );
    }
}

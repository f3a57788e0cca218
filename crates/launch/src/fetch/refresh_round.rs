//! One round of the sidecar, which asks for the files again and writes those that have changed.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use op_contract::receipt::Receipt;
use op_onepassword::error::{Failure, older_version};
use op_onepassword::resolver::OpenResolver;

use super::answers::Answers;
use super::deliver::{self, Folder};
use super::flags::Flags;
use super::groups::{ContainerShare, CredentialGroup};
use super::held_versions::HeldVersions;
use super::{calls, receipt};
use crate::{memory, tree};

const MAX_READINGS: usize = 3;

/// The files that one container should have, according to one reading of 1Password.
struct Update<'a> {
    share: &'a ContainerShare<'a>,
    folders: Vec<Folder<'a>>,
    /// True if the files on disk differ from `folders`.
    is_a_change: bool,
}

/// A certificate and its key may take two calls, and their item may be edited between those calls.
/// So a change is written only after two readings in a row have given the same files.
pub fn run(
    flags: &Flags,
    groups: &[CredentialGroup<'_>],
    open_resolver: OpenResolver,
    runs_op: bool,
) -> Result<()> {
    let _lock = lock_work_volume(flags)?;
    let home = calls::create_home(flags, groups)?;
    // A round that was killed may have left half of a version, which takes memory.
    for share in groups.iter().flat_map(|group| &group.shares) {
        for root in share.job.refreshed_folders() {
            tree::remove_other_versions(&root);
        }
    }
    let may_call: &dyn Fn() -> _ = if runs_op {
        &memory::ensure_room_for_op
    } else {
        memory::limit_own_heap()?;
        &|| Ok(())
    };

    let mut hash_of_last_reading = None;
    for _ in 0..MAX_READINGS {
        let resolvers = calls::open_resolvers(flags, groups, &home, open_resolver)?;
        let started = SystemTime::now();
        let answers = calls::ask_for_everything(groups, &resolvers, None, may_call)
            .map_err(|step| step.failure)?;
        let reading = receipt::of_reading(started, groups, &answers, &resolvers);
        drop(resolvers);
        refuse_older_versions(groups, &HeldVersions::of(&reading.entries))?;

        let updates = plan_updates(groups, &answers)?;
        let hash = Some(hash_files(&updates));
        let has_a_change = updates.iter().any(|update| update.is_a_change);
        if !has_a_change || hash == hash_of_last_reading {
            return write_updates(&updates, &reading);
        }
        hash_of_last_reading = hash;
    }
    bail!(
        "the files differed in each of {MAX_READINGS} readings; \
         see whether the Connect replicas agree"
    )
}

/// A pod may have several sidecars. They share the work volume and its passwd file, so their rounds
/// must run one at a time. The lock is held until the result is dropped.
fn lock_work_volume(flags: &Flags) -> io::Result<Option<File>> {
    let Some(work_dir) = &flags.work_dir else {
        return Ok(None);
    };
    let folder = File::open(work_dir)?;
    folder.lock()?;
    Ok(Some(folder))
}

fn refuse_older_versions(groups: &[CredentialGroup<'_>], read: &HeldVersions) -> Result<()> {
    let mut shares = groups.iter().flat_map(|group| &group.shares);
    if shares.any(|share| read.has_any_older_than(&HeldVersions::read(share.job))) {
        return Err(Failure::from(older_version()).into());
    }
    Ok(())
}

fn plan_updates<'a: 'b, 'b>(
    groups: &'a [CredentialGroup<'a>],
    all_answers: &'b [Answers<'a>],
) -> Result<Vec<Update<'b>>> {
    let mut updates = Vec::new();
    for (group, answers) in groups.iter().zip(all_answers) {
        for share in &group.shares {
            let folders = deliver::folders(share, answers)
                .with_context(|| format!("cannot make {}", share.job.label("the files")))?;
            updates.push(Update {
                share,
                is_a_change: !folders.iter().all(Folder::is_written),
                folders,
            });
        }
    }
    Ok(updates)
}

fn hash_files(updates: &[Update<'_>]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for update in updates {
        update.folders.hash(&mut hasher);
    }
    hasher.finish()
}

fn write_updates(updates: &[Update<'_>], reading: &Receipt) -> Result<()> {
    let changes = updates.iter().filter(|update| update.is_a_change);
    let new_bytes = changes
        .flat_map(|update| &update.folders)
        .map(Folder::bytes);
    memory::ensure_room_for_files(new_bytes.sum()).map_err(|refusal| Failure::from(*refusal))?;
    for update in updates {
        // This runs even with no change, to renew a change mark that a killed round did not write.
        deliver::write_folders(update.share, &update.folders, reading)?;
        if update.is_a_change {
            eprintln!(
                "op-refresh: updated {}",
                update.share.job.label("the files")
            );
        }
    }
    Ok(())
}

//! One round of `op-refresh`: asks for the files again, and writes those that have changed.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, anyhow, bail};

use super::asking::{self, Open};
use super::deliver;
use super::request::Request;
use super::wanted::Account;
use crate::tree;

const MOST_READINGS: usize = 3;

/// A certificate and its key may take two calls, and their item may change between those. So a change is written only
/// when the next reading agrees with it.
pub fn run(request: &Request, accounts: &[Account<'_>], open: Open) -> Result<()> {
    // A pod may have several of these sidecars, which share the work volume and its passwd file.
    let turn = request.work_dir.as_ref().map(File::open).transpose()?;
    turn.iter().try_for_each(File::lock)?;
    let home = request.home()?;

    let mut earlier = None;
    for _ in 0..MOST_READINGS {
        let resolvers = asking::resolvers(request, accounts, &home, open)?;
        let answers =
            asking::ask(accounts, &resolvers, None).map_err(|(_, message)| anyhow!(message))?;
        drop(resolvers);

        let (mut wanted, mut hasher) = (Vec::new(), DefaultHasher::new());
        for (account, answers) in accounts.iter().zip(&answers) {
            for share in &account.shares {
                let folders = deliver::folders(share, answers)
                    .with_context(|| format!("cannot make {}", share.job.label("the files")))?;
                folders.hash(&mut hasher);
                wanted.push((
                    share.job,
                    folders.iter().any(|(root, tree)| !tree::holds(root, tree)),
                    folders,
                ));
            }
        }
        let is_confirmed = earlier.replace(hasher.finish()) == Some(hasher.finish());
        if is_confirmed || !wanted.iter().any(|(_, differs, _)| *differs) {
            for (job, differs, folders) in wanted {
                deliver::write(job, &folders)?;
                if differs {
                    eprintln!("op-refresh: updated {}", job.label("the files"));
                }
            }
            return Ok(());
        }
    }
    bail!(
        "the files differed in each of {MOST_READINGS} readings; see whether the Connect replicas agree"
    )
}

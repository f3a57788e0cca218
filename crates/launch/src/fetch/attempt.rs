//! One run of the fetch's init container, which delivers everything that the pod needs to start.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use op_contract::failure_codes::FETCH_FAILED;
use op_contract::receipt::Receipt;
use op_onepassword::error::Failure;
use op_onepassword::resolver::OpenResolver;

use super::answers::Answers;
use super::calls::{self, FailedStep};
use super::flags::Flags;
use super::groups::{self, CredentialGroup};
use super::last_failure::{FailedRequest, LastFailure, Suspect};
use super::{deliver, receipt};
use crate::{files, report};

pub fn run(
    flags: &Flags,
    groups: &[CredentialGroup<'_>],
    open_resolver: OpenResolver,
) -> Result<()> {
    // No app starts while the fetch fails, so any app's volume can hold the last failure.
    let failure_dir = &groups[0].shares[0].job.secrets_dir;
    let fingerprint = groups::fingerprint(groups);
    let last_failure = LastFailure::read(failure_dir);
    if let Some(last_failure) = &last_failure {
        fail_during_pause(last_failure, fingerprint)?;
    }
    if let Some(bin_dir) = &flags.bin_dir {
        supply_op_launch(bin_dir)?;
    }

    let home = calls::create_home(flags, groups)?;
    let resolvers = calls::open_resolvers(flags, groups, &home, open_resolver)?;
    let started = SystemTime::now();
    let suspect = last_failure.as_ref().map(|last| &last.suspect);
    let answers = calls::ask_for_everything(groups, &resolvers, suspect, &|| Ok(()));
    let was_costly = resolvers
        .iter()
        .any(|resolver| resolver.may_have_spent_quota());
    let outcome = answers.and_then(|answers| {
        let reading = receipt::of_reading(started, groups, &answers, &resolvers);
        // The items that the resolvers remember take memory that the files now need.
        drop(resolvers);
        deliver_all(groups, &answers, &reading).map(|()| reading)
    });
    let step = match outcome {
        Ok(reading) => {
            LastFailure::remove(failure_dir);
            if let Some(path) = &flags.termination_log {
                receipt::write(path, &reading);
            }
            return Ok(());
        }
        Err(step) => step,
    };
    let earlier_costly_failures = last_failure.map_or(0, |last| last.costly_failures);
    let failure = LastFailure {
        suspect: step.suspect,
        message: step.failure.message,
        diagnostic: Some(step.failure.diagnostic),
        fingerprint,
        was_costly,
        costly_failures: earlier_costly_failures + usize::from(was_costly),
        time: SystemTime::now(),
    };
    save_and_fail(&failure, failure_dir)
}

/// Always returns an error.
fn save_and_fail(failure: &LastFailure, dir: &Path) -> Result<()> {
    failure
        .write(dir)
        .with_context(|| add_line(failure, "and the failure cannot be recorded"))?;
    // The first failure does not announce a next attempt, because the pod may never make one.
    if failure.costly_failures > 1 {
        fail_during_pause(failure, failure.fingerprint)?;
    }
    Err(failure.to_failure().into())
}

/// Repeats the last failure, with no call to 1Password, until its pause is over.
fn fail_during_pause(last: &LastFailure, fingerprint: u64) -> Result<()> {
    let Some(pause) = last.remaining_pause(fingerprint, SystemTime::now()) else {
        return Ok(());
    };
    let minutes = pause.as_secs().div_ceil(60).max(1);
    let line = format!(
        "To spare the service account's quota, the next attempt is in about {minutes} min. \
         To ask now, delete the pod."
    );
    Err(add_line(last, &line).into())
}

fn add_line(last: &LastFailure, line: &str) -> Failure {
    Failure {
        message: format!("{}\n{line}", last.message),
        ..last.to_failure()
    }
}

/// Copies `op-launch` from the fetch's image, which spares the pod a container that only does that.
/// A copy that is already there stays, because it may belong to another uid.
fn supply_op_launch(bin_dir: &Path) -> io::Result<()> {
    let destination = bin_dir.join("op-launch");
    if destination.exists() {
        return Ok(());
    }
    let program = File::open(std::env::current_exe()?.with_file_name("op-launch"))?;
    files::write_atomically(program, &destination, 0o755)
}

fn deliver_all<'a>(
    groups: &'a [CredentialGroup<'a>],
    all_answers: &[Answers<'a>],
    reading: &Receipt,
) -> Result<(), Box<FailedStep>> {
    for (group_index, (group, answers)) in groups.iter().zip(all_answers).enumerate() {
        for share in &group.shares {
            let outcome = deliver::deliver(share, answers, reading)
                .with_context(|| format!("cannot deliver {}", share.job.label("secrets")));
            if let Err(error) = outcome {
                return Err(Box::new(FailedStep {
                    failure: report::to_failure(&error, FETCH_FAILED),
                    suspect: Suspect {
                        group_index,
                        request: FailedRequest::Delivery,
                    },
                }));
            }
        }
    }
    Ok(())
}

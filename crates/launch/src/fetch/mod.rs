//! `op-launch fetch`: resolves the references and files of a pod's containers, each into its own secrets volume.

mod answers;
mod asking;
mod blame;
mod deliver;
mod holder;
mod home;
mod items;
mod job;
mod last_failure;
mod notes;
mod op;
mod op_cli;
mod passed;
mod receipt;
mod redaction;
mod render;
mod request;
mod resolver;
mod round;
mod safety_net;
mod session;
mod setup;
mod source;
mod steps;
mod wanted;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use op_contract::environment;
use signal_hook::consts::SIGTERM;

use crate::files::publish;
use answers::Answers;
use asking::Open;
use last_failure::{LastFailure, Question, Suspect};
use request::Request;
use wanted::Account;

pub(crate) use home::make_passwd_file;
pub(crate) use op::{open as open_op, report};
pub use passed::{Passed, for_every_call, in_reference};
pub use resolver::{Diagnosis, Failure, LONGEST_VARIABLE, Resolver};
pub use session::Session;
pub use setup::Setup;

/// `open` makes the resolver for each set of credentials.
pub fn run(arguments: &[OsString], open: Open) -> Result<()> {
    // PID 1 gets only the signals that it handles. When it exits, the kernel ends `op` too.
    signal_hook::flag::register_conditional_shutdown(
        SIGTERM,
        128 + SIGTERM,
        Arc::new(AtomicBool::new(true)),
    )?;

    let request = Request::read(arguments, environment::variables(std::env::vars_os()))?;
    let accounts = wanted::by_account(&request.jobs)?;
    if request.again.is_some() {
        return round::run(&request, &accounts, open);
    }
    let fingerprint = wanted::fingerprint(&accounts);
    // No app starts while a failure is on record, so any one's volume can hold it.
    let record_dir = &request.jobs[0].dir;
    let last = LastFailure::read(record_dir);
    if let Some(last) = &last {
        stop_if_pausing(last, fingerprint)?;
    }

    if let Some(dir) = &request.bin_dir {
        supply_launcher(dir)?;
    }
    let home = request.home()?;
    let resolvers = asking::resolvers(&request, &accounts, &home, open)?;
    let started = SystemTime::now();
    let asked = asking::ask(
        &accounts,
        &resolvers,
        last.as_ref().map(|last| &last.suspect),
    );
    let was_costly = resolvers.iter().any(|resolver| resolver.has_spent_quota());
    let mut entries = BTreeSet::new();
    for (index, answers) in asked.iter().flatten().enumerate() {
        entries.extend(receipt::entries(
            &accounts[index],
            answers,
            &*resolvers[index],
        ));
    }
    // What they remember would take memory that the files now need.
    drop(resolvers);

    let Err((suspect, message)) = asked.and_then(|answers| hand_out(&accounts, &answers)) else {
        LastFailure::forget(record_dir);
        if let Some(path) = &request.receipt {
            receipt::write(path, started, entries);
        }
        return Ok(());
    };
    let costly_failures = last.map_or(0, |last| last.costly_failures) + usize::from(was_costly);
    let failed = LastFailure {
        suspect,
        message,
        fingerprint,
        was_costly,
        costly_failures,
        time: SystemTime::now(),
    };
    failed
        .write(record_dir)
        .with_context(|| format!("{}\nand the failure cannot be recorded", failed.message))?;
    // After a first failure, nothing says that the pod will restart the fetch at all.
    if costly_failures > 1 {
        stop_if_pausing(&failed, fingerprint)?;
    }
    bail!(failed.message)
}

fn hand_out<'a>(
    accounts: &'a [Account<'a>],
    answers: &[Answers<'a>],
) -> Result<(), (Suspect, String)> {
    for (index, (account, answers)) in accounts.iter().zip(answers).enumerate() {
        for share in &account.shares {
            deliver::deliver(share, answers).map_err(|error| {
                let message = format!("cannot deliver {}: {error:#}", share.job.label("secrets"));
                (
                    Suspect {
                        account: index,
                        question: Question::Delivery,
                    },
                    message,
                )
            })?;
        }
    }
    Ok(())
}

/// Spares the pod a container that only copies it. One that is there may belong to another uid, and stays.
fn supply_launcher(dir: &Path) -> std::io::Result<()> {
    let path = dir.join("op-launch");
    if path.exists() {
        return Ok(());
    }
    publish(
        std::fs::File::open(std::env::current_exe()?.with_file_name("op-launch"))?,
        &path,
        0o755,
    )
}

fn stop_if_pausing(failure: &LastFailure, fingerprint: u64) -> Result<()> {
    let Some(left) = failure.pause_left(fingerprint) else {
        return Ok(());
    };
    bail!(
        "{}\nTo spare the service account's quota, the next attempt is in about {} min. To ask now, delete the pod.",
        failure.message,
        left.as_secs().div_ceil(60).max(1)
    )
}

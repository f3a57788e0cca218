//! `op-launch fetch`: resolves the references and files of a pod's containers, each into its own secrets volume.

mod answers;
mod blame;
mod deliver;
mod home;
mod job;
mod last_failure;
mod op;
mod passed;
mod redaction;
mod request;
mod resolver;
mod setup;
mod steps;
mod wanted;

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
use home::Home;
use last_failure::LastFailure;
use request::Request;

pub(crate) use home::make_passwd_file;
pub(crate) use op::{open as open_op, report};
pub use passed::{Passed, in_reference};
pub use resolver::{Diagnosis, Failure, Resolver};
pub use setup::Setup;

/// `open` makes the resolver for each set of credentials.
pub fn run(arguments: &[OsString], open: fn(Setup<'_>) -> Box<dyn Resolver + '_>) -> Result<()> {
    // PID 1 gets only the signals that it handles. When it exits, the kernel ends `op` too.
    signal_hook::flag::register_conditional_shutdown(SIGTERM, 128 + SIGTERM, Arc::new(AtomicBool::new(true)))?;

    let request = Request::read(arguments, environment::variables(std::env::vars_os()))?;
    let accounts = wanted::by_account(&request.jobs)?;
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
    let home = Home::create(request.work_dir.as_ref().unwrap_or(record_dir))?;
    if let Some(volume) = &request.work_dir {
        home.register_user(volume)?;
    }
    let (mut resolvers, mut answers) = (Vec::new(), Vec::new());
    for (index, account) in accounts.iter().enumerate() {
        resolvers.push(open(Setup::new(&request, account, home.folder_for_account(index)?)));
        answers.push(Answers::default());
    }

    for step in steps::in_order(&accounts, last.as_ref().map(|last| &last.suspect)) {
        let Err(failure) = answers[step.account].ask(&*resolvers[step.account], &step.call) else { continue };
        let (suspect, message) = blame::blame(&step, &accounts[step.account], &failure);
        let was_costly = resolvers.iter().any(|resolver| resolver.has_spent_quota());
        let costly_failures = last.map_or(0, |last| last.costly_failures) + usize::from(was_costly);
        let failed =
            LastFailure { suspect, message, fingerprint, was_costly, costly_failures, time: SystemTime::now() };
        failed.write(record_dir).with_context(|| format!("{}\nand the failure cannot be recorded", failed.message))?;
        // After a first failure, nothing says that the pod will restart the fetch at all.
        if costly_failures > 1 {
            stop_if_pausing(&failed, fingerprint)?;
        }
        bail!(failed.message);
    }
    // What they remember would take memory that the files now need.
    drop(resolvers);
    accounts.iter().zip(&answers).try_for_each(|(account, answers)| deliver::deliver(account, answers))?;
    LastFailure::forget(record_dir);
    Ok(())
}

/// Spares the pod a container that only copies it. One that is there may belong to another uid, and stays.
fn supply_launcher(dir: &Path) -> std::io::Result<()> {
    let path = dir.join("op-launch");
    if path.exists() {
        return Ok(());
    }
    publish(std::fs::File::open(std::env::current_exe()?.with_file_name("op-launch"))?, &path, 0o755)
}

fn stop_if_pausing(failure: &LastFailure, fingerprint: u64) -> Result<()> {
    let Some(left) = failure.pause_left(fingerprint) else { return Ok(()) };
    bail!(
        "{}\nTo spare the service account's quota, the next attempt is in about {} min. To ask now, delete the pod.",
        failure.message,
        left.as_secs().div_ceil(60).max(1)
    )
}

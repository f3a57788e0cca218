//! The fetch, which is the init container that reads a pod's secrets from 1Password. It writes each
//! container's values and files to that container's own secrets volume.
//!
//! A fetch goes through these steps:
//!
//! 1. `job` reads what each container needs, from the fetch spec. In a pod of format 1, `format_1`
//!    reads that from flags.
//! 2. `groups` sorts the containers by their credentials, and lists each thing to ask for once.
//! 3. `calls` makes the calls, and collects the `answers`.
//! 4. `deliver` writes each container's share of the answers, and `receipt` says what was read.
//!
//! `attempt` takes these steps when the pod starts, and `refresh_round` takes them for the sidecar.

mod answers;
mod attempt;
mod calls;
mod deliver;
mod flags;
mod format_1;
mod groups;
mod held_versions;
mod job;
mod last_failure;
mod notes;
mod receipt;
mod refresh_round;
mod render;
mod source_volume;
mod template_env;
mod unresolved;
mod whole_items;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use op_contract::backend::Backend;
use op_contract::environment::{self, Variables};
use op_contract::failure_codes::FETCH_FAILED;
use op_contract::spec::FetchSpec;
use op_onepassword::resolver::OpenResolver;
use signal_hook::consts::SIGTERM;

use crate::report;
use flags::Flags;
use format_1::Format1Flags;
use job::Job;
pub(crate) use receipt::SIDECAR_RECEIPT;

/// What differs between the two programs that can run a fetch.
pub struct FetchProgram {
    /// The start of the program's error messages.
    pub message_prefix: &'static str,
    /// The back ends that `open_resolver` can reach. The first serves a spec that names none.
    pub backends: &'static [Backend],
    pub open_resolver: OpenResolver,
}

/// Runs a fetch with the flags in `arguments`, and reports any failure.
pub fn main(program: &FetchProgram, arguments: &[OsString]) -> ExitCode {
    let mut flags = Flags::default();
    let Err(error) = run(program, arguments, &mut flags) else {
        return ExitCode::SUCCESS;
    };
    let prefix = program.message_prefix;
    let failure = report::to_failure(&error, FETCH_FAILED);
    if flags.containers_to_refresh.is_some() {
        // A round does not end its container, so it has no termination message.
        report::log_failure(prefix, &failure);
    } else {
        eprintln!("{prefix}{failure}");
        if let Some(path) = &flags.termination_log {
            let text = report::termination_message(&notes::written(), prefix, &failure);
            // If this fails, the kubelet takes the end of the log as the termination message.
            std::fs::write(path, text).ok();
        }
    }
    ExitCode::FAILURE
}

/// `flags` are filled in from `arguments`. The caller needs them to report an error.
fn run(program: &FetchProgram, arguments: &[OsString], flags: &mut Flags) -> Result<()> {
    // PID 1 gets only the signals that it handles. When it exits, the kernel ends `op` too.
    let always = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_shutdown(SIGTERM, 128 + SIGTERM, always)?;

    let format_1_flags = parse_flags(arguments, flags)?;
    let is_refresh_round = flags.containers_to_refresh.is_some();
    if is_refresh_round {
        notes::silence();
    }
    let variables = environment::variables(std::env::vars_os());
    let jobs = match FetchSpec::from_chunks(|name| variables.get(name.as_bytes()).cloned())? {
        Some(mut spec) => {
            check_backend(&spec, program)?;
            flags.ca_dir = spec.ca_dir.take().map(Into::into);
            flags.gateway = spec.gateway.take();
            flags.fetch_timeout = spec.timeout();
            jobs_of_spec(spec, flags, &variables)?
        }
        None => vec![format_1_flags.into_job(&flags.secrets_dir, variables)?],
    };
    let groups = match flags.gateway {
        Some(_) => groups::one_group(&jobs)?,
        None => groups::group_by_credentials(&jobs)?,
    };
    if is_refresh_round {
        let runs_op = program.backends.contains(&Backend::Op);
        refresh_round::run(flags, &groups, program.open_resolver, runs_op)
    } else {
        attempt::run(flags, &groups, program.open_resolver)
    }
}

/// The folder in which a fetch with these flags finds the secrets volumes.
pub(crate) fn secrets_dir(arguments: &[OsString]) -> Result<PathBuf> {
    let mut flags = Flags::default();
    parse_flags(arguments, &mut flags)?;
    Ok(flags.secrets_dir)
}

fn parse_flags(arguments: &[OsString], flags: &mut Flags) -> Result<Format1Flags> {
    let mut format_1_flags = Format1Flags::default();
    let mut rest = arguments.iter();
    while let Some(flag) = rest.next() {
        let is_known = flags.apply(flag, &mut rest)? || format_1_flags.apply(flag, &mut rest)?;
        ensure!(is_known, "fetch has no flag {}; see --help", flag.display());
    }
    Ok(format_1_flags)
}

/// The spec of a pod from 0.2.0 names no back end, so the program that runs it decides.
fn check_backend(spec: &FetchSpec, program: &FetchProgram) -> Result<()> {
    let first = program.backends[0];
    let wanted = spec.backend.unwrap_or(first);
    ensure!(
        program.backends.contains(&wanted),
        "the fetch spec is for resolver {wanted}, but the container runs the program for \
         resolver {first}; create the pod again, and keep other webhooks from editing its command"
    );
    ensure!(
        (wanted == Backend::Gateway) == spec.gateway.is_some(),
        "the fetch spec is damaged; create the pod again"
    );
    Ok(())
}

/// The result is never empty.
fn jobs_of_spec(spec: FetchSpec, flags: &Flags, variables: &Variables) -> Result<Vec<Job>> {
    let serves_one_container = spec.containers.len() == 1;
    let mut jobs = Vec::new();
    for container in spec.containers {
        if flags.includes(&container.name) {
            let mut job = Job::from_spec(container, flags, variables)?;
            if serves_one_container {
                job.container_in_messages = None;
            }
            jobs.push(job);
        }
    }
    ensure!(!jobs.is_empty(), "the fetch spec names no container");
    Ok(jobs)
}

//! `op-launch refresh`, which is the sidecar `op-refresh`. It keeps the apps' files current.
//!
//! The sidecar works in *rounds*, and each round is a fetch in a child process. A round that fails
//! therefore cannot end the sidecar, which would make the pod unready. Between rounds, the sidecar
//! holds no secret and little memory.

mod holdings;
mod schedule;

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use op_contract::diagnostic::Diagnostic;
use op_contract::environment::{self, Variables};
use op_contract::failure_codes::FETCH_FAILED;
use op_contract::log_record::LogRecord;
use op_contract::refresh::{MIN_INTERVAL, MIN_INTERVAL_WITH_SERVICE_ACCOUNT};
use op_contract::restore::Restored;
use op_contract::spec::{ContainerSpec, FetchSpec};
use op_onepassword::op::orphans;
use op_onepassword::op_env::OpEnv;
use signal_hook::consts::{SIGABRT, SIGINT, SIGTERM};

use crate::{fetch, memory, report};
use holdings::Holdings;
use schedule::{AfterFailure, Round, Schedule};

const PREFIX: &str = "op-refresh: ";
// `op-injector check` of 0.2.0 looks for lines that start with these words.
const FAILING: &str = "op-refresh: the files stay as they are";
const WORKING: &str = "op-refresh: working";
/// How often the sidecar looks whether the apps still have their watchers.
const WATCHER_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// The stacks of a round's threads count against its limit on memory, whether or not they are used.
const THREAD_STACK_BYTES: &str = "524288";
/// By default, glibc keeps the memory of large files once they are freed. With a fixed threshold, it
/// gives each large allocation back at once.
const LARGE_ALLOCATION_BYTES: &str = "131072";

/// Each round runs `program fetch` with `flags`. Only a signal ends the sidecar.
pub fn run(program: &OsStr, flags: &[OsString]) -> Result<()> {
    // When a Job's app has finished, the kubelet stops the sidecar, which must then exit with 0.
    for signal in [SIGTERM, SIGINT] {
        let always = Arc::new(AtomicBool::new(true));
        signal_hook::flag::register_conditional_shutdown(signal, 0, always)?;
    }
    orphans::adopt();
    let (mut schedule, mut holdings) = start(flags).unwrap_or_else(|error| {
        report::log_failure(PREFIX, &report::to_failure(&error, FETCH_FAILED));
        log_state(FAILING, &LogRecord::RefreshFailing);
        // There is nothing to refresh, but exiting would make the pod unready.
        Default::default()
    });
    loop {
        if let Some(round) = schedule.take_due_round(Instant::now()) {
            let has_succeeded = run_round(program, flags, &round);
            note_outcome(round, has_succeeded, &mut schedule);
            holdings.report_after_round(has_succeeded);
        } else {
            holdings.report_if_changed();
            std::thread::sleep(schedule.time_to_next_round(WATCHER_CHECK_INTERVAL));
        }
    }
}

fn start(flags: &[OsString]) -> Result<(Schedule, Holdings)> {
    let variables = environment::variables(std::env::vars_os());
    let spec = FetchSpec::from_chunks(|name| variables.get(name.as_bytes()).cloned())?
        .context("it has no fetch spec; create the pod again")?;
    let mut schedule = Schedule::default();
    let mut holdings = Holdings::in_folder(fetch::secrets_dir(flags)?);
    for container in spec.containers {
        let interval = interval_of(&container, &variables, spec.gateway.is_some())?;
        let has_files = holdings.add_container(&container.name);
        if !has_files {
            eprintln!(
                "{PREFIX}the files of {} are gone, so it fetches now",
                container.name
            );
        }
        schedule.add(container.name, interval, has_files, Instant::now());
    }
    for round in schedule.rounds() {
        let names = round.containers.join(", ");
        let seconds = round.interval.as_secs();
        log_state(
            format_args!("{WORKING} for {names}, every {seconds} seconds"),
            &LogRecord::RefreshWorking,
        );
    }
    Ok((schedule, holdings))
}

/// Returns true if the round has succeeded. A fetch that exits by itself logs its own error.
fn run_round(program: &OsStr, flags: &[OsString], round: &Round) -> bool {
    let outcome = Command::new(program)
        .args(["fetch", "--again", &round.containers.join(",")])
        .args(flags)
        .env("RUST_MIN_STACK", THREAD_STACK_BYTES)
        .env("MALLOC_MMAP_THRESHOLD_", LARGE_ALLOCATION_BYTES)
        .status();
    orphans::end_all();
    let diagnostic = match outcome {
        Ok(status) if status.code().is_some() => return status.success(),
        // An allocation has passed the limit that the round has set for itself.
        Ok(status) if status.signal() == Some(SIGABRT) => Diagnostic::new(
            FETCH_FAILED,
            "the round does not fit in the sidecar's memory",
        )
        .with_remedy(memory::REMEDY),
        Ok(status) => Diagnostic::new(FETCH_FAILED, format_args!("the fetch ended by {status}"))
            .with_remedy(format_args!("if it lacks memory, {}", memory::REMEDY)),
        Err(error) => Diagnostic::new(FETCH_FAILED, format_args!("cannot run the fetch: {error}")),
    };
    report::log_failure(PREFIX, &diagnostic.into());
    false
}

fn note_outcome(round: Round, has_succeeded: bool, schedule: &mut Schedule) {
    let names = round.containers.join(",");
    if has_succeeded {
        let was_failing = round.is_failing();
        schedule.note_success(round);
        // `check` goes by the last state in the log, which must not hide another container's failure.
        if was_failing && !schedule.rounds().iter().any(Round::is_failing) {
            log_state(
                format_args!("{WORKING} again for {names}"),
                &LogRecord::RefreshWorking,
            );
        }
        return;
    }
    match schedule.note_failure(round, Instant::now()) {
        AfterFailure::EachAlone => eprintln!("{PREFIX}it tries each of {names} by itself"),
        AfterFailure::Pause(pause) => log_state(
            format_args!(
                "{FAILING} for {names}; the next attempt is in {} seconds",
                pause.as_secs()
            ),
            &LogRecord::RefreshFailing,
        ),
    }
}

/// Applies the shortest allowed interval again. The webhook has checked it, but the webhook cannot
/// see a service account's token that comes through `envFrom`.
fn interval_of(
    container: &ContainerSpec,
    sidecar_variables: &Variables,
    asks_gateway: bool,
) -> Result<Duration> {
    let seconds = container
        .refresh
        .as_ref()
        .map_or(0, |refresh| refresh.seconds);
    // The upper limit keeps the arithmetic on times from overflowing.
    let requested = Duration::from_secs(seconds.min(u32::MAX.into()));
    let variables = Restored::new(container, sidecar_variables)?.into_variables();
    if asks_gateway || OpEnv::for_connection(&variables).credentials().is_connect() {
        return Ok(requested.max(MIN_INTERVAL));
    }
    if requested < MIN_INTERVAL_WITH_SERVICE_ACCOUNT {
        eprintln!(
            "{PREFIX}container \"{}\" does not use Connect, so its interval is an hour",
            container.name
        );
    }
    Ok(requested.max(MIN_INTERVAL_WITH_SERVICE_ACCOUNT))
}

/// Says whether the sidecar is working, first for people and then for `op-injector check`.
fn log_state(message: impl Display, record: &LogRecord) {
    eprintln!("{message}\n{}", record.encode());
}

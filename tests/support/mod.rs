//! What the local tests, the cluster tests and the benchmark share. Each uses a part of it.
#![allow(dead_code)]

pub mod api_server;
pub mod certificates;
pub mod connect;
pub mod doubles;
pub mod edits;
pub mod gateway;
pub mod golden;
pub mod in_process;
pub mod manual;
pub mod mock;
pub mod op_account;
pub mod parallel;
mod pods;
pub mod random_pods;
pub mod raw;
pub mod registry;
pub mod resolvers;
pub mod running;
pub mod server;
pub mod shapes;
pub mod token_reviews;
pub mod twins;
pub mod volume_twins;

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use op_contract::log_record::LogRecord;

pub use pods::*;

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn failure(self) -> String {
        assert_ne!(self.code, Some(0), "it succeeded: {}{}", self.out, self.err);
        self.err
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let spawned = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child =
        spawned.unwrap_or_else(|error| panic!("{}: {error}", command.get_program().display()));
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code(),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

/// A log without the records that are written for programs. A record repeats the words of its
/// message, so a search of the whole log could pass though the message for people is wrong.
pub fn without_records(log: &str) -> String {
    log.split_inclusive('\n')
        .filter(|line| !LogRecord::is_record(line))
        .collect()
}

/// `op-injector`, with none of the developer's own logins, proxies or settings.
pub fn injector() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_op-injector"));
    command.env_clear().env("DOCKER_CONFIG", "/nonexistent");
    command
}

/// Polls until `attempt` gives a value. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(
            started.elapsed() < Duration::from_mins(4),
            "gave up waiting for {what}"
        );
        std::thread::sleep(
            (started.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// The most that a process has had resident, its program's pages included.
pub fn peak_megabytes(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap()
        .trim()
        .trim_end_matches(" kB");
    kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
}

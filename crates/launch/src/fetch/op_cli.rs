//! Runs the real `op`, with the folders that it needs and a limit on its time.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN};
use op_contract::op_error::{OpError, OpErrorKind};

use super::home::{TEMP, USER};
use super::passed::Passed;
use super::resolver::Failure;

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const PAUSES_IN_SECONDS: [u64; 4] = [1, 2, 4, 8];
const QUIET_WAIT: Duration = Duration::from_secs(10);

pub struct OpCli<'a> {
    program: &'a Path,
    pub folder: PathBuf,
    credentials: &'a Passed<'a>,
    ca_dir: Option<&'a Path>,
    time_limit: Duration,
    has_read: Cell<bool>,
}

impl<'a> OpCli<'a> {
    /// `folder` is private to these credentials.
    pub fn new(
        program: &'a Path,
        folder: PathBuf,
        credentials: &'a Passed<'a>,
        ca_dir: Option<&'a Path>,
        time_limit: Duration,
    ) -> Self {
        Self {
            program,
            folder,
            credentials,
            ca_dir,
            time_limit,
            has_read: Cell::new(false),
        }
    }

    /// Whether any call so far may have taken from a service account's quota.
    pub fn has_spent_quota(&self) -> bool {
        self.has_read.get() && !self.uses_connect()
    }

    fn uses_connect(&self) -> bool {
        self.credentials.contains_key(CONNECT_HOST) && self.credentials.contains_key(CONNECT_TOKEN)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.stdout(Stdio::null());
        command
            .env_clear()
            .env("OP_CONFIG_DIR", self.folder.join("config"))
            .env("OP_CACHE", "false");
        command
            .env("HOME", &self.folder)
            .env("TMPDIR", self.folder.join(TEMP))
            .env("USER", USER)
            .env("PATH", PATH);
        // Go adds this folder's certificates to the image's own bundle.
        command.envs(self.ca_dir.map(|dir| ("SSL_CERT_DIR", dir)));
        pass(&mut command, self.credentials);
        command
    }

    /// Where a call is to write its result.
    pub fn output(&self) -> PathBuf {
        self.folder.join("output")
    }

    pub fn output_of(&self, command: Command) -> Result<Vec<u8>, Failure> {
        self.call(command)?;
        let result = fs::read(self.output())?;
        // The folder is in memory too.
        fs::remove_file(self.output())?;
        Ok(result)
    }

    /// Waits for a Connect server that is still starting. A service account's requests are counted, so it is tried once.
    fn call(&self, mut command: Command) -> Result<(), Failure> {
        if self.uses_connect() {
            for (attempt, seconds) in PAUSES_IN_SECONDS.into_iter().enumerate() {
                match self.call_once(&mut command) {
                    Err(Failure::Refused(complaint))
                        if may_be_syncing(&complaint.cause, attempt) =>
                    {
                        std::thread::sleep(Duration::from_secs(seconds));
                    }
                    outcome => return outcome,
                }
            }
        }
        self.call_once(&mut command)
    }

    fn call_once(&self, command: &mut Command) -> Result<(), Failure> {
        // A file, as a pipe would stay open for as long as a daemon of op's holds it.
        let errors = self.folder.join("errors");
        command
            .stdin(Stdio::null())
            .stderr(fs::File::create(&errors)?);
        let child = command
            .spawn()
            .map_err(|error| std::io::Error::other(format!("cannot run op: {error}")))?;
        let outcome = match wait(child, self.time_limit)? {
            None => Err(Failure::TimedOut),
            Some(status) if status.success() => Ok(()),
            Some(status) => {
                let mut complaint = OpError::read(&String::from_utf8_lossy(&fs::read(&errors)?));
                if complaint.words.is_empty() {
                    complaint.words = format!("nothing, and ended with {status}");
                }
                Err(Failure::Refused(complaint))
            }
        };
        if !matches!(&outcome, Err(Failure::Refused(complaint)) if complaint.cost_no_quota) {
            self.has_read.set(true);
        }
        outcome
    }
}

pub fn pass(command: &mut Command, variables: &Passed<'_>) {
    command.envs(
        variables
            .iter()
            .map(|(name, value)| (name, OsStr::from_bytes(value))),
    );
}

fn may_be_syncing(cause: &OpErrorKind, attempt: usize) -> bool {
    match cause {
        // Old servers answer their very first request with 401.
        OpErrorKind::Token => attempt == 0,
        OpErrorKind::Network | OpErrorKind::SignIn | OpErrorKind::Unknown => true,
        _ => false,
    }
}

/// `None` if `op` had to be stopped.
fn wait(mut op: Child, limit: Duration) -> std::io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    let mut has_spoken = false;
    while started.elapsed() < limit {
        if let Some(status) = op.try_wait()? {
            return Ok(Some(status));
        }
        if started.elapsed() > QUIET_WAIT && !has_spoken {
            eprintln!(
                "op-launch: still waiting for op, which has {} seconds",
                limit.as_secs()
            );
            has_spoken = true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    op.kill()?;
    op.wait()?;
    Ok(None)
}

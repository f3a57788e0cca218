//! One call of the `op` CLI, with the folders that it needs and a limit on its time.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use op_contract::diagnostic::Diagnostic;
use op_contract::failure_codes::{FETCH_FAILED, OP_FAILED};
use op_contract::op_error::OpError;
use op_contract::records::Item;

use super::home::{TEMP_FOLDER, USER};
use crate::error::ReadError;
use crate::op_env::OpEnv;

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// If `op` takes longer than this, the log says that we are waiting for it.
const QUIET_WAIT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// How to call `op`. Calls that share a `folder` must run one after another.
pub struct OpCli<'a> {
    pub program: &'a Path,
    /// A folder from [`super::home::make_op_folder`], which no other credentials may use.
    pub folder: PathBuf,
    pub connection_env: &'a OpEnv,
    pub ca_dir: Option<&'a Path>,
    pub time_limit: Duration,
    /// A server's log has a format of its own, which a line of plain text would break.
    pub logs_long_waits: bool,
}

impl OpCli<'_> {
    /// `op` with no arguments yet, and with an environment that holds nothing of our own.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .env_clear()
            .env("OP_CONFIG_DIR", self.config_folder())
            .env("OP_CACHE", "false")
            .env("HOME", &self.folder)
            .env("TMPDIR", self.folder.join(TEMP_FOLDER))
            .env("USER", USER)
            .env("PATH", PATH);
        if let Some(ca_dir) = self.ca_dir {
            // Go adds the certificates in this folder to the image's own bundle.
            command.env("SSL_CERT_DIR", ca_dir);
        }
        add_variables(&mut command, self.connection_env);
        command
    }

    /// `op read`, which writes one field or attachment to the output file.
    pub fn read_command(&self, reference: &[u8]) -> Command {
        let mut command = self.command();
        command
            .args(["read", "-n", "-f", "-o"])
            .arg(self.output_file())
            .arg(OsStr::from_bytes(reference));
        command
    }

    /// `op item get`, whose output is for [`Self::decode_item`]. Names and ids both work.
    pub fn item_command(&self, vault: &str, item: &str) -> io::Result<Command> {
        self.printing_command(&[
            "item", "get", "--format", "json", "--vault", vault, "--", item,
        ])
    }

    /// A subcommand that prints its result. What it prints goes to the output file.
    pub fn printing_command(&self, arguments: &[&str]) -> io::Result<Command> {
        let mut command = self.command();
        command
            .args(arguments)
            .stdout(File::create(self.output_file())?);
        Ok(command)
    }

    pub fn config_folder(&self) -> PathBuf {
        self.folder.join("config")
    }

    /// The file to which every command must write its result.
    pub fn output_file(&self) -> PathBuf {
        self.folder.join("output")
    }

    pub fn spawn(&self, command: &mut Command) -> Result<Child, ReadError> {
        // A pipe would stay open for as long as a daemon that `op` has started holds it.
        command.stderr(File::create(self.error_file())?);
        command.spawn().map_err(|error| {
            Diagnostic::new(FETCH_FAILED, format_args!("cannot run op: {error}")).into()
        })
    }

    /// Waits for `op` to end, and kills it when the time limit has passed.
    pub fn wait(&self, op: &mut Child) -> Result<(), ReadError> {
        let started = Instant::now();
        let mut must_log_the_wait = self.logs_long_waits;
        while started.elapsed() < self.time_limit {
            match op.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(ReadError::OpFailed(self.read_error(status)?)),
                None => {}
            }
            if started.elapsed() > QUIET_WAIT && must_log_the_wait {
                let seconds = self.time_limit.as_secs();
                eprintln!("op-launch: still waiting for op, which has {seconds} seconds");
                must_log_the_wait = false;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        op.kill()?;
        op.wait()?;
        Err(ReadError::OpTimedOut)
    }

    /// Reads the output file and removes it, because in a pod the file takes memory too.
    pub fn take_output(&self) -> io::Result<Vec<u8>> {
        let output = fs::read(self.output_file())?;
        fs::remove_file(self.output_file())?;
        Ok(output)
    }

    fn error_file(&self) -> PathBuf {
        self.folder.join("errors")
    }

    fn read_error(&self, status: ExitStatus) -> io::Result<OpError> {
        let stderr = fs::read(self.error_file())?;
        let mut error = OpError::read(&String::from_utf8_lossy(&stderr));
        if error.message.is_empty() {
            error.message = format!("nothing, and ended with {status}");
        }
        Ok(error)
    }

    /// Decodes the output of [`Self::item_command`].
    pub fn decode_item(json: &[u8]) -> Result<Item, ReadError> {
        // The decoder's own error is dropped, because it may quote a value.
        serde_json::from_slice(json).map_err(|_| {
            Diagnostic::new(OP_FAILED, "op printed something other than an item")
                .with_remedy("try another version")
                .into()
        })
    }
}

pub fn add_variables(command: &mut Command, variables: &OpEnv) {
    for (name, value) in variables.iter() {
        command.env(name, OsStr::from_bytes(value));
    }
}

//! The volumes that `op-launch` works in, and the server to which the double for `op` reports its
//! calls.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::support::doubles::{OP, write_script};
use crate::support::mock::{Mock, Reply, Request};
use crate::support::{Ran, doubles, injector, run};

/// An app that prints its arguments and environment.
pub static SHOW: LazyLock<PathBuf> = LazyLock::new(|| doubles::build("show", false));
pub const LOOPBACK: &str = "127.0.0.1";
/// A service account token that the double for `op` accepts.
pub const TOKEN: (&str, &str) = ("OP_SERVICE_ACCOUNT_TOKEN", "test-token");

/// Temporary folders that stand in for a secrets volume and for the fetch's work volume.
pub struct Volume {
    secrets: TempDir,
    pub work: TempDir,
}

impl Volume {
    pub fn new() -> Self {
        Self {
            secrets: tempfile::tempdir().unwrap(),
            work: tempfile::tempdir().unwrap(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.secrets.path().join(name)
    }

    /// A subcommand of `op-launch` that works in these folders, with exactly these variables.
    pub fn launch<V: AsRef<OsStr>>(
        &self,
        subcommand: &str,
        env: impl IntoIterator<Item = (V, V)>,
    ) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
        command
            .env_clear()
            .envs(env)
            .args([subcommand, "--dir"])
            .arg(self.secrets.path());
        if subcommand == "fetch" {
            command
                .arg("--op")
                .arg(&*OP)
                .arg("--work-dir")
                .arg(self.work.path())
        } else {
            command.arg("--")
        };
        command
    }

    /// Runs the fetch as a pod of format 1 does, with flags and no fetch spec.
    pub fn fetch(&self, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        run(
            self.launch("fetch", env.iter().copied()).args(arguments),
            "",
        )
    }

    /// `op-injector fetch`, which is the fetch of `resolver: connect`.
    pub fn direct_fetch<V: AsRef<OsStr>>(&self, env: impl IntoIterator<Item = (V, V)>) -> Command {
        let mut command = injector();
        command
            .envs(env)
            .args(["fetch", "--dir"])
            .arg(self.secrets.path())
            .arg("--work-dir")
            .arg(self.work.path());
        command
    }

    /// Runs `show` through `op-launch exec`, with exactly these variables.
    pub fn show(&self, env: &[(&str, &str)]) -> Ran {
        run(exec_command(self.secrets.path(), env).arg(&*SHOW), "")
    }

    pub fn files(&self) -> Vec<String> {
        file_names(self.secrets.path())
    }

    /// Writes a shell script to use with `--op`, and returns its path.
    pub fn script(&self, text: &str) -> String {
        let path = self.work.path().join("script");
        write_script(&path, text);
        path.display().to_string()
    }
}

/// `op-launch exec --`, for a container that has these variables and the secrets volume `folder`.
pub fn exec_command(folder: &Path, env: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
    command.env_clear().envs(env.iter().copied());
    command.args(["exec", "--dir"]).arg(folder).arg("--");
    command
}

/// The sorted names of a folder's entries.
pub fn file_names(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// A server that records each call of the double for `op`. Its status decides how the call ends,
/// as `tests/doubles/op/account.rs` describes.
pub struct OnePassword {
    mock: Mock,
    pub url: String,
}

impl OnePassword {
    /// Answers with each status in turn, and then repeats the last status.
    pub fn answering(statuses: &'static [u16]) -> Self {
        let calls = AtomicUsize::new(0);
        Self::new(move || {
            statuses[calls
                .fetch_add(1, Ordering::Relaxed)
                .min(statuses.len() - 1)]
        })
    }

    pub fn new(status: impl Fn() -> u16 + Send + Sync + 'static) -> Self {
        let mock = Mock::start("127.0.0.1", None, move |_| Reply::status(status()));
        Self {
            url: format!("http://{}", mock.host),
            mock,
        }
    }

    /// The variable that sends a service account's calls to this server.
    pub fn proxy(&self) -> (&str, &str) {
        ("HTTPS_PROXY", &self.url)
    }

    pub fn calls(&self) -> Vec<Request> {
        self.mock.requests()
    }

    /// What the calls so far would have taken from a service account's quota.
    pub fn cost(&self) -> usize {
        self.calls()
            .iter()
            .map(|call| call.header("cost").parse::<usize>().unwrap())
            .sum()
    }
}

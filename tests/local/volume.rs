//! The volumes that `op-launch` works in, and the server that the double for `op` reports its calls to.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::support::mock::{Mock, Reply, Request};
use crate::support::resolvers::Resolver;
use crate::support::{Ran, doubles, injector, run};

pub static OP: LazyLock<PathBuf> = LazyLock::new(|| doubles::build("op", false));
pub static SHOW: LazyLock<PathBuf> = LazyLock::new(|| doubles::build("show", false));
pub const LOOPBACK: &str = "127.0.0.1";
pub const TOKEN: (&str, &str) = ("OP_SERVICE_ACCOUNT_TOKEN", "test-token");

/// A container's secrets volume, and its fetch container's work volume.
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

    pub fn fetch(&self, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        run(
            self.launch("fetch", env.iter().copied()).args(arguments),
            "",
        )
    }

    /// The fetch of `resolver: connect`.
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

    /// `env` has no credentials.
    pub fn fetch_with(&self, resolver: &Resolver, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        match resolver {
            Resolver::Op => self.fetch(&[env, &[TOKEN]].concat(), arguments),
            Resolver::Connect(connect) => self.fetch_from(&connect.url, env, arguments),
        }
    }

    pub fn fetch_from(&self, connect: &str, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
        let credentials = [
            ("OP_CONNECT_HOST", connect),
            ("OP_CONNECT_TOKEN", "test-t0ken"),
        ];
        let ran = run(
            self.direct_fetch([&credentials, env].concat())
                .args(arguments),
            "",
        );
        let said = format!("{}{}", ran.out, ran.err);
        assert!(
            !["t0ken", "s3cret", "TEXT-FROM-THE-SERVER"]
                .iter()
                .any(|private| said.contains(private)),
            "{said}"
        );
        ran
    }

    pub fn show(&self, env: &[(&str, &str)]) -> Ran {
        run(self.launch("exec", env.iter().copied()).arg(&*SHOW), "")
    }

    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.secrets).unwrap();
        let mut names: Vec<String> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// A program for `--op`. Another process writes it: a file that this one has open for writing cannot be run.
    pub fn script(&self, text: &str) -> String {
        let path = self.work.path().join("script");
        run(
            Command::new("install").arg("/dev/stdin").arg(&path),
            format!("#!/bin/sh\n{text}\n"),
        )
        .ok();
        path.display().to_string()
    }
}

pub struct OnePassword {
    mock: Mock,
    pub url: String,
}

impl OnePassword {
    /// Answers with each status in turn, and then with the last.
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

    /// Brings a service account's calls here.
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

//! The kubelet's part: runs containers as processes, with folders for their volumes.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::programs::Programs;

pub struct Node {
    programs: Programs,
    /// Stands for `/op`.
    volumes: TempDir,
    /// What every `secretKeyRef` gives.
    token: &'static str,
}

impl Node {
    pub fn new(programs: Programs, token: &'static str) -> Result<Self> {
        let volumes = tempfile::tempdir()?;
        for folder in ["bin", "work", "secrets/app"] {
            fs::create_dir_all(volumes.path().join(folder))?;
        }
        Ok(Self {
            programs,
            volumes,
            token,
        })
    }

    pub fn fetch(&self, container: &Value) -> Result<()> {
        let [program, arguments @ ..] = &words(container)[..] else {
            anyhow::bail!("no command")
        };
        let mut command = self
            .programs
            .command(&self.programs.folder.join(program.trim_start_matches('/')));
        command.args(arguments);
        for (flag, folder) in [
            ("--bin-dir", "bin"),
            ("--work-dir", "work"),
            ("--dir", "secrets"),
        ] {
            command.arg(flag).arg(self.volumes.path().join(folder));
        }
        self.run(command, container)
    }

    /// With the `op-launch` that the fetch has left.
    pub fn start(&self, container: &Value) -> Result<()> {
        let [program, exec, arguments @ ..] = &words(container)[..] else {
            anyhow::bail!("no wrapper")
        };
        let mut command = self
            .programs
            .command(&self.volumes.path().join(program.trim_start_matches("/op/")));
        command
            .args([exec, "--dir"])
            .arg(self.volumes.path().join("secrets/app"))
            .args(arguments);
        self.run(command, container)
    }

    fn run(&self, mut command: Command, container: &Value) -> Result<()> {
        command.env_clear().env("PATH", "/usr/bin:/bin");
        for entry in container["env"].as_array().context("no env")? {
            command.env(
                entry["name"].as_str().context("no name")?,
                entry["value"].as_str().unwrap_or(self.token),
            );
        }
        ensure!(
            command.status()?.success(),
            "container {} failed",
            container["name"]
        );
        Ok(())
    }
}

fn words(container: &Value) -> Vec<&str> {
    container["command"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

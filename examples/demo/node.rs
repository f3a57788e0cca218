//! Plays the kubelet. Containers run as local processes, and folders stand in for their volumes.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tempfile::TempDir;

use crate::programs::Programs;

pub struct FakeNode {
    programs: Programs,
    /// This folder stands in for `/op` in every container.
    volumes: TempDir,
    /// The value of every `secretKeyRef`. The sample pod uses one only for its token.
    token: &'static str,
}

impl FakeNode {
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

    /// Runs the fetch container. Flags tell it where its volumes are.
    pub fn run_fetch(&self, container: &Value) -> Result<()> {
        let [program, arguments @ ..] = &command_of(container)[..] else {
            bail!("no command")
        };
        let mut command = self.programs.command_in_image(program);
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

    /// Runs the app's container, whose command starts with `/op/bin/op-launch exec`. That is the
    /// copy of `op-launch` which the fetch has put on a volume.
    pub fn run_app(&self, container: &Value) -> Result<()> {
        let [program, exec, arguments @ ..] = &command_of(container)[..] else {
            bail!("no wrapper")
        };
        let op_launch = self.volumes.path().join(program.trim_start_matches("/op/"));
        let mut command = self.programs.command(&op_launch);
        command
            .args([exec, "--dir"])
            .arg(self.volumes.path().join("secrets/app"))
            .args(arguments);
        self.run(command, container)
    }

    fn run(&self, mut command: Command, container: &Value) -> Result<()> {
        command.env_clear().env("PATH", "/usr/bin:/bin");
        for entry in container["env"].as_array().context("no env")? {
            let name = entry["name"].as_str().context("no name")?;
            let value = entry["value"].as_str().unwrap_or(self.token);
            command.env(name, value);
        }
        ensure!(
            command.status()?.success(),
            "container {} failed",
            container["name"]
        );
        Ok(())
    }
}

fn command_of(container: &Value) -> Vec<&str> {
    container["command"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect()
}

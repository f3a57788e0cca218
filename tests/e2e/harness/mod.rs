//! The cluster as the tests see it.

pub mod api;
pub mod images;
pub mod install;
pub mod load;
pub mod namespace;
pub mod neighbour;
pub mod programs;
pub mod rotation;

use std::path::PathBuf;
use std::process::Command;

use crate::support::{PROJECT, Ran, run, yaml};

pub const NODE: &str = "10.200.0.1";
pub const REGISTRY: &str = "10.200.0.1:5000";

pub fn path_from(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| {
            panic!("{variable} is not set: these tests need the cluster of `make e2e`")
        })
        .into()
}

/// Never the developer's own kubeconfig.
pub fn tool(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(PROJECT)
        .env("KUBECONFIG", path_from("CLUSTER_STATE").join("kubeconfig"));
    command
}

/// `words` are split at spaces.
pub fn kubectl(words: &str) -> Ran {
    kubectl_with(words, "")
}

pub fn kubectl_with(words: &str, input: &str) -> Ran {
    run(tool("kubectl").args(words.split(' ')), input)
}

/// The program from the image.
pub fn op_injector(words: &str, input: &str) -> Ran {
    run(
        tool(path_from("ROOTFS").join("op-injector")).args(words.split(' ')),
        input,
    )
}

/// A kubeconfig that acts as `user`.
pub fn kubeconfig_of(user: &str) -> tempfile::NamedTempFile {
    let (file, mut config) = (
        tempfile::NamedTempFile::new().unwrap(),
        yaml(&kubectl("config view --raw").ok()),
    );
    config["users"][0]["user"]["as"] = user.into();
    std::fs::write(&file, config.to_string()).unwrap();
    file
}

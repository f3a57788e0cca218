//! Starts the server that is measured.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::server::Server;

pub fn image_program(rootfs: &Path) -> Command {
    let mut command = Command::new(rootfs.join("op-injector"));
    // The image has no CA files, so the server must not load this machine's into its memory.
    command.env_clear().env("SSL_CERT_DIR", "/nonexistent");
    command
}

pub fn start_server(rootfs: &Path, flags: &[&str]) -> Server {
    Server::start_from(image_program(rootfs), flags)
}

/// A denial is cheap, and must not pass for a fast injection.
#[track_caller]
pub fn assert_injected(server: &Server, review: &Value) {
    assert!(!server.send("/inject", review).patch.is_empty());
}

//! The time that `op-launch` adds to the start of a process, and the sizes of what we ship.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use crate::load::median;
use crate::support::{doubles, run};

const SECRETS: usize = 20;
const STARTS: usize = 1000;

pub fn print(rootfs: &Path) {
    let launch = rootfs.join("op-launch");
    println!(
        "op-launch exec with {SECRETS} secrets adds {:.2} ms",
        added_seconds(&launch) * 1000.0
    );

    let mut pack = Command::new("sh");
    pack.args(["-c", "tar -c . | gzip | wc -c"])
        .current_dir(rootfs);
    println!(
        "op-launch: {} bytes; the image, gzipped: {} bytes",
        launch.metadata().expect("op-launch exists").len(),
        run(&mut pack, "").ok().trim()
    );
}

/// How much longer `/bin/true` takes behind `op-launch exec` than by itself.
fn added_seconds(launch: &Path) -> f64 {
    let volume = tempfile::tempdir().expect("a scratch folder");
    let mut fetch = command_with_references(launch);
    fetch
        .args(["fetch", "--op"])
        .arg(doubles::build("op", false))
        .arg("--dir")
        .arg(volume.path());
    run(&mut fetch, "").ok();

    let mut plain = command_with_references(Path::new("/bin/true"));
    let mut wrapped = command_with_references(launch);
    wrapped
        .args(["exec", "--dir"])
        .arg(volume.path())
        .args(["--", "/bin/true"]);
    let differences =
        (0..STARTS).map(|_| seconds_to_run(&mut wrapped) - seconds_to_run(&mut plain));
    median(differences.collect())
}

fn command_with_references(program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("OP_SERVICE_ACCOUNT_TOKEN", "test-token");
    for index in 0..SECRETS {
        command.env(format!("V{index}"), format!("op://v/i/f{index}"));
    }
    command
}

fn seconds_to_run(command: &mut Command) -> f64 {
    let started = Instant::now();
    assert!(command.status().expect("the program starts").success());
    started.elapsed().as_secs_f64()
}

//! What `op` needs of the machine that it runs on, and what it leaves there.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::{Result, variable};

/// A passwd entry and CA roots are demanded only inside containers, because a developer's machine
/// may lack them.
const IN_IMAGE: bool = option_env!("DOUBLE_IN_IMAGE").is_some();
const DAEMON_LIFE: Duration = Duration::from_millis(250);

/// The first release's `op-launch` gives `op` no temp folder and cannot cope with a daemon. Its
/// tests use an image in which the double needs no temp folder and starts no daemon.
fn is_lenient() -> bool {
    IN_IMAGE && Path::new("/etc/lenient").exists()
}

fn config_folder() -> Result<PathBuf> {
    let in_home = || variable("HOME").map(|home| PathBuf::from(home).join(".config/op"));
    Ok(variable("OP_CONFIG_DIR")
        .map(PathBuf::from)
        .or_else(in_home)
        .ok_or("no config folder")?)
}

pub fn own_uid() -> Result<u32> {
    Ok(fs::metadata("/proc/self")?.uid())
}

fn make_private(folder: &Path) -> std::io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
}

pub fn prepare() -> Result<()> {
    let folder = config_folder()?;
    if variable("OP_CONFIG_DIR").is_some() {
        eprintln!(
            "Using configuration at non-standard location \"{}\"",
            folder.display()
        );
    }
    make_private(&folder)
        .map_err(|error| format!("cannot create directory \"{}\": {error}", folder.display()))?;
    let (found, uid) = (fs::metadata(&folder)?, own_uid()?);
    let users = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let is_known = users
        .lines()
        .any(|user| user.split(':').nth(2) == Some(&uid.to_string()));
    let refuse = |why: &str| {
        Err(format!(
            "We can't safely access \"{}\" because {why}",
            folder.display()
        )
        .into())
    };
    if found.uid() != uid || (IN_IMAGE && !is_known) {
        return refuse("it's not owned by the current user");
    }
    if found.mode() & 0o777 != 0o700 {
        return refuse("its permissions are too broad");
    }
    fs::write(folder.join("config"), "{}")?;
    if is_lenient() {
        return Ok(());
    }
    // Users report that `op` starts a daemon whatever `OP_CACHE` says.
    Command::new(std::env::current_exe()?)
        .arg("daemon")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}

/// Keeps a socket in the config folder, and goes on writing there after `op` has returned.
pub fn be_the_daemon() -> Result<()> {
    let (folder, started) = (config_folder()?, Instant::now());
    let _socket = UnixListener::bind(folder.join("op-daemon.sock"));
    let mut count = 0;
    while started.elapsed() < DAEMON_LIFE {
        fs::write(folder.join(format!("op-daemon-{count}")), "")?;
        count += 1;
        std::thread::sleep(Duration::from_micros(20));
    }
    Ok(())
}

/// Outside a container, a missing `TMPDIR` counts as a missing `/tmp`, which keeps tests out of the
/// real one.
pub fn write_session() -> Result<()> {
    if is_lenient() {
        return Ok(());
    }
    let temp = variable("TMPDIR").unwrap_or(if IN_IMAGE { "/tmp" } else { "/nonexistent" }.into());
    let folder = Path::new(&temp).join(format!("com.agilebits.op.{}", own_uid()?));
    if !folder.is_dir() {
        fs::DirBuilder::new()
            .mode(0o700)
            .create(&folder)
            .map_err(|error| format!("mkdir {}: {error}", folder.display()))?;
    }
    Ok(fs::write(folder.join("session"), "SESSION-OF-THE-DOUBLE")?)
}

pub fn check_roots() -> Result<()> {
    if IN_IMAGE && !Path::new("/etc/ssl/certs/ca-certificates.crt").exists() {
        return Err("x509: certificate signed by unknown authority".into());
    }
    Ok(())
}

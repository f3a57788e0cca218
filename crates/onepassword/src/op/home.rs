//! The folders and the user that `op` needs, in a container whose root file system is read-only.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use op_contract::paths::{PASSWD_FILE, WORK_DIR};
use rustix::process::{getegid, geteuid};

pub(super) const USER: &str = "opuser";
pub(super) const TEMP_FOLDER: &str = "tmp";
/// A home may be on a secrets volume, where no file of the app's can start with two dots.
const HOME_PREFIX: &str = "..work";

/// A private folder for one attempt of a fetch. Dropping it removes it, with `op`'s session files.
pub struct Home(PathBuf);

impl Home {
    /// Also removes any home that an earlier attempt left on the volume when it was killed.
    pub fn create(volume: &Path) -> Result<Self> {
        let unique = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros();
        let path = volume.join(format!("{HOME_PREFIX}-{unique:x}"));
        remove_old_homes(volume)
            .and_then(|()| fs::DirBuilder::new().mode(0o700).create(&path))
            .with_context(|| format!("cannot write in {}", volume.display()))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Each set of credentials has a folder of its own, so that no call of `op` can find the
    /// session of another token.
    pub fn folder_for_credentials(&self, index: usize) -> io::Result<PathBuf> {
        let folder = self.0.join(index.to_string());
        make_op_folder(&folder)?;
        Ok(folder)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // `op` may have left a daemon that still writes here, which could make the removal fail.
        // The daemon cannot find the folder under another name.
        let mut moved = self.0.clone().into_os_string();
        moved.push("-done");
        fs::rename(&self.0, &moved)
            .and_then(|()| fs::remove_dir_all(&moved))
            .ok();
    }
}

fn remove_old_homes(volume: &Path) -> io::Result<()> {
    for entry in fs::read_dir(volume)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(HOME_PREFIX) {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
    Ok(())
}

/// Makes a folder that only this user can enter, with a temp folder for `op` inside it.
pub fn make_op_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder.join(TEMP_FOLDER))
}

/// Makes the empty file on the work volume that a later container mounts as `/etc/passwd`.
///
/// The kubelet can mount only a file that exists, so an earlier container than the fetch runs this.
/// The fetch may have another uid, so anyone may write the file. Only our own containers mount the
/// work volume.
pub fn make_passwd_file() -> Result<()> {
    if !Path::new(WORK_DIR).is_dir() {
        return Ok(());
    }
    let path = Path::new(WORK_DIR).join(PASSWD_FILE);
    fs::write(&path, "")
        .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o666)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// `op` refuses to run under a uid that is not in `/etc/passwd`. This makes the running uid the one
/// user in the work volume's passwd file, if the volume has such a file.
pub fn register_user(work_volume: &Path, home: &Path) -> Result<()> {
    let path = work_volume.join(PASSWD_FILE);
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    let entry = format!("{USER}:x:{uid}:{gid}::{}:/sbin/nologin\n", home.display());
    // While the file is rewritten, an `op` that is running would find it empty.
    let is_current = fs::read_to_string(&path).is_ok_and(|content| content == entry);
    if is_current || !path.exists() {
        return Ok(());
    }
    // The file is written in place, because the mount at `/etc/passwd` would not follow a rename.
    fs::File::options()
        .write(true)
        .truncate(true)
        .open(&path)
        .and_then(|mut file| file.write_all(entry.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

//! The folders and the user that `op` needs, in a container whose root is read-only.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use op_contract::paths::{PASSWD_FILE, WORK_DIR};

pub const USER: &str = "opuser";
pub const TEMP: &str = "tmp";
/// No `file.<name>` can start with two dots.
const PREFIX: &str = "..work";

/// A private folder for one attempt. Dropping it removes it, and `op`'s session with it.
pub struct Home(PathBuf);

impl Home {
    pub fn create(volume: &Path) -> Result<Self> {
        let cannot_write = || format!("cannot write in {}", volume.display());
        // What an attempt left when it was killed.
        for entry in fs::read_dir(volume).with_context(cannot_write)?.flatten() {
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        let unique = SystemTime::now().duration_since(UNIX_EPOCH)?.as_micros();
        let this = Self(volume.join(format!("{PREFIX}-{unique:x}")));
        fs::DirBuilder::new()
            .mode(0o700)
            .create(&this.0)
            .with_context(cannot_write)?;
        Ok(this)
    }

    /// Each set of credentials has its own, so that no call can find another token's session. It holds a `tmp`.
    pub fn folder_for_account(&self, index: usize) -> std::io::Result<PathBuf> {
        let folder = self.0.join(index.to_string());
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.join(TEMP))?;
        Ok(folder)
    }

    /// Makes the running uid the one user in the work volume's passwd file, if there is such a file.
    pub fn register_user(&self, volume: &Path) -> Result<()> {
        let path = volume.join(PASSWD_FILE);
        if !path.exists() {
            return Ok(());
        }
        let owner = fs::metadata(&self.0)?;
        let entry = format!(
            "{USER}:x:{}:{}::{}:/sbin/nologin\n",
            owner.uid(),
            owner.gid(),
            self.0.display()
        );
        // In place, as the mount at `/etc/passwd` would not follow a rename.
        fs::File::options()
            .write(true)
            .truncate(true)
            .open(&path)
            .and_then(|mut file| file.write_all(entry.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // `op` may have left a daemon that still writes here. Under another name, the folder is out of its reach.
        let mut moved = self.0.clone().into_os_string();
        moved.push("-done");
        fs::rename(&self.0, &moved)
            .and_then(|()| fs::remove_dir_all(&moved))
            .ok();
    }
}

/// The kubelet can mount only a file that exists, so this runs in an earlier container than the fetch.
/// That one may have another uid, and only our containers mount the volume, so anyone may write the file.
pub fn make_passwd_file() -> Result<()> {
    let path = Path::new(WORK_DIR).join(PASSWD_FILE);
    if !Path::new(WORK_DIR).is_dir() {
        return Ok(());
    }
    fs::write(&path, "")
        .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o666)))
        .with_context(|| format!("cannot write {}", path.display()))
}

//! Runs the programs of a local build, which stands in for the injector's image.

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Programs {
    /// The folder that holds `op-injector` and `op-launch`.
    pub folder: PathBuf,
    /// A program such as QEMU, if the build is for another architecture.
    pub emulator: Option<PathBuf>,
}

impl Programs {
    /// A command for the program that the image has at this path.
    pub fn command_in_image(&self, path: &str) -> Command {
        self.command(&self.folder.join(path.trim_start_matches('/')))
    }

    /// A command for any program of the build's architecture.
    pub fn command(&self, program: &Path) -> Command {
        let Some(emulator) = &self.emulator else {
            return Command::new(program);
        };
        let mut command = Command::new(emulator);
        command.arg(program);
        command
    }
}

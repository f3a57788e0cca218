//! The paths inside injected pods. All are part of the public contract.

pub const BIN_DIR: &str = "/op/bin/";
pub const STATE_DIR: &str = "/op/state/";
pub const SECRETS_DIR: &str = "/op/secrets/";
pub const CA_DIR: &str = "/op/ca/";
pub const OP: &str = "/op/bin/op";
pub const OP_LAUNCH: &str = "/op/bin/op-launch";

/// In our own image. Its subcommand `fetch` is the fetch that reads Connect directly.
pub const OP_INJECTOR: &str = "/op-injector";
pub const OP_LAUNCH_IN_IMAGE: &str = "/op-launch";

/// Where a fetch writes its receipt.
pub const TERMINATION_LOG: &str = "/dev/termination-log";

/// `TMPDIR` in mode `run`, for a container that has no other place to write.
pub const TEMP_DIR: &str = "/op/tmp";
/// Where `op` keeps its folders in a fetch container. No app mounts this volume.
pub const WORK_DIR: &str = "/op/work/";
/// In a fetch container: `source/<volume>` is one of the pod's own volumes, and `copy/<container>` holds that container's
/// rendered ones, each in a folder of its name.
pub const VOLUMES_DIR: &str = "/op/volumes/";
pub const SOURCES: &str = "source";
pub const COPIES: &str = "copy";
/// Beside those, in `op-refresh`: `token/<container>/token` is that container's, as its Secret has it now.
pub const TOKEN: &str = "token";
/// A file on the work volume, which a fetch container also mounts as `/etc/passwd`.
pub const PASSWD_FILE: &str = "passwd";

/// Whether `name` follows the rule for a Secret's keys. Such a name cannot leave its folder, and
/// cannot clash with `op-launch`'s own files, which start with two dots.
pub fn is_file_name(name: &str) -> bool {
    (1..=253).contains(&name.len())
        && name != "."
        && !name.starts_with("..")
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

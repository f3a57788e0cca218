//! The paths inside injected pods. Users rely on them, so none may change.

/// Where a helper puts `op` or `op-launch` for the app's container.
pub const BIN_DIR: &str = "/op/bin/";
/// In mode `run`, this holds the `OP_CONFIG_DIR` of each container.
pub const STATE_DIR: &str = "/op/state/";
/// Where an app finds its files and its saved values.
pub const SECRETS_DIR: &str = "/op/secrets/";
/// Where a fetch finds the certificates of `init.caConfigMap`.
pub const CA_DIR: &str = "/op/ca/";
/// Where a fetch finds the pod's token for the gateway, in a file named [`TOKEN`].
pub const GATEWAY_DIR: &str = "/op/gateway/";
pub const OP: &str = "/op/bin/op";
pub const OP_LAUNCH: &str = "/op/bin/op-launch";

/// `op-injector` in our own image. Its subcommand `fetch` is the fetch that needs no `op`.
pub const OP_INJECTOR: &str = "/op-injector";
pub const OP_LAUNCH_IN_IMAGE: &str = "/op-launch";

/// Where a fetch writes its receipt.
pub const TERMINATION_LOG: &str = "/dev/termination-log";

/// `TMPDIR` in mode `run`, for a container that has no other place to write.
pub const TEMP_DIR: &str = "/op/tmp";
/// Where `op` keeps its folders in a fetch container. No app mounts this volume.
pub const WORK_DIR: &str = "/op/work/";
/// A file in [`WORK_DIR`], which a fetch container also mounts as `/etc/passwd`.
pub const PASSWD_FILE: &str = "passwd";

/// Where a fetch or a sidecar mounts the volumes that it reads and renders:
///
/// ```text
/// source/<volume>              one of the pod's own volumes
/// copy/<container>/<volume>    a container's rendered copy of that volume
/// token/<container>/token      the current token from a container's Secret (only in the sidecar)
/// ```
pub const VOLUMES_DIR: &str = "/op/volumes/";
/// A folder in [`VOLUMES_DIR`].
pub const SOURCES: &str = "source";
/// A folder in [`VOLUMES_DIR`].
pub const COPIES: &str = "copy";
/// A folder in [`VOLUMES_DIR`], and also the name of each token's file.
pub const TOKEN: &str = "token";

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

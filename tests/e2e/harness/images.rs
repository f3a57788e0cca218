//! The images that the tests run, in the cluster's own registry.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use super::{REGISTRY, path_from, tool};
use crate::support::{doubles, run};

/// A shell, `/show`, users 0 and 1000, and CA roots: all that `op` is reported to need.
pub const APP: &str = "10.200.0.1:5000/app:1";
/// `/show` and nothing else.
pub const SCRATCH: &str = "10.200.0.1:5000/scratch:1";

/// The `op-launch` of pods in format 1.
pub const FIRST_RELEASE: &str = "10.200.0.1:5000/op-injector:first";
/// The tag of an `op` that needs no temp folder and leaves no daemon. That `op-launch` can cope with neither.
pub const LENIENT_OP: &str = "2-lenient";

pub static PUSHED: LazyLock<()> = LazyLock::new(|| {
    let push = |name: &str, root: &std::path::Path, flags: &[&str]| {
        run(
            tool("tests/e2e/cluster")
                .args(["push", name])
                .arg(root)
                .args(flags),
            "",
        )
        .ok()
    };
    push(
        "op-injector:dev",
        &path_from("ROOTFS"),
        &["--entrypoint=/op-injector", "--user=65532"],
    );
    push(
        "op-injector:first",
        &path_from("FIRST_RELEASE").join("rootfs"),
        &["--user=65532"],
    );

    let folder = tempfile::tempdir().unwrap();
    let (root, show) = (&folder.path().join("root"), doubles::build("show", true));
    fs::create_dir(root).unwrap();
    fs::copy(&show, root.join("show")).unwrap();
    push("scratch:1", root, &["--entrypoint=/show"]);

    run(
        Command::new("cp")
            .arg("-a")
            .arg(path_from("CLUSTER_STATE").join("busybox/."))
            .arg(root),
        "",
    )
    .ok();
    fs::create_dir_all(root.join("etc/ssl/certs")).unwrap();
    fs::write(root.join("etc/ssl/certs/ca-certificates.crt"), "").unwrap();
    fs::write(
        root.join("etc/passwd"),
        "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n",
    )
    .unwrap();
    push("app:1", root, &["--env=PATH=/bin"]);
    derive("app:1", "library/alpine:latest", &[]);

    let op = root.join("usr/local/bin/op");
    fs::create_dir_all(op.parent().unwrap()).unwrap();
    fs::copy(doubles::build("op", true), &op).unwrap();
    fs::File::options()
        .write(true)
        .open(op)
        .unwrap()
        .set_len(40_000_000)
        .unwrap();
    fs::write(
        root.join("etc/passwd"),
        "root:x:0:0::/root:/bin/sh\nopuser:x:999:999::/home/opuser:/bin/sh\n",
    )
    .unwrap();
    push(
        "1password/op:2",
        root,
        &["--user=opuser", "--env=PATH=/usr/local/bin:/bin"],
    );
    derive("1password/op:2", "1password/op:2-beta", &[]);
    fs::write(root.join("etc/lenient"), "").unwrap();
    push(
        &format!("1password/op:{LENIENT_OP}"),
        root,
        &["--user=opuser"],
    );
});

/// Pushes `base` again with another configuration.
pub fn derive(base: &str, name: &str, flags: &[String]) {
    run(
        tool("crane")
            .args([
                "mutate",
                "--insecure",
                &format!("{REGISTRY}/{base}"),
                "-t",
                &format!("{REGISTRY}/{name}"),
            ])
            .args(flags),
        "",
    )
    .ok();
}

//! Images of real programs from Debian. Their names and entrypoints are those that the manual's
//! examples expect.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use super::{images, once_per_cluster, path_from_env};

const PASSWD: &str =
    "root:x:0:0::/:/bin/sh\npostgres:x:1001:1001::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n";

/// Like the official image's entrypoint, this reads the password from `POSTGRES_PASSWORD_FILE`.
const START_POSTGRES: &str = r#"#!/bin/sh -e
export PGDATA=/tmp/data
[ -d $PGDATA ] || initdb --username=postgres --auth-host=scram-sha-256 --pwfile="$POSTGRES_PASSWORD_FILE" --no-sync
echo 'host all all all scram-sha-256' >>$PGDATA/pg_hba.conf
exec postgres -c listen_addresses=0.0.0.0 -c unix_socket_directories=/tmp -c timezone=UTC0 -c jit=off "$@"
"#;

/// A CGI script that logs in to the database for each request, and prints the user or the error.
const QUERY: &str = "#!/bin/sh\necho\nexec psql postgres -Atc 'select current_user' 2>&1\n";

const NGINX_CONF: &str = "daemon off; user nobody nobody; pid /tmp/pid; error_log stderr; events {}
http { access_log off; include /etc/nginx/conf.d/*.conf; }";

/// Forcing this makes sure that the images are in the registry.
pub static PUSHED: LazyLock<()> = LazyLock::new(|| once_per_cluster("programs", push_all));

fn push_all() {
    push(
        "postgres",
        "library/postgres:15",
        &[("start", START_POSTGRES)],
        &["--entrypoint=/start"],
    );
    let flags = ["--entrypoint=httpd,-f,-p,8080,-h,/www"];
    push(
        "postgres",
        "library/shop:1",
        &[("www/cgi-bin/query", QUERY)],
        &flags,
    );
    let files = [
        ("etc/nginx/nginx.conf", NGINX_CONF),
        ("var/lib/nginx/.keep", ""),
        ("etc/group", "nobody:x:65534:\n"),
    ];
    push(
        "nginx",
        "library/nginx:1",
        &files,
        &["--entrypoint=/usr/sbin/nginx"],
    );
    push(
        "alertmanager",
        "prom/alertmanager:latest",
        &[],
        &[
            "--entrypoint=/usr/bin/prometheus-alertmanager",
            "--user=nobody",
        ],
    );
}

/// Pushes an image with busybox, a program that `tests/e2e/programs` has unpacked, and `files`.
fn push(program: &str, name: &str, files: &[(&str, &str)], flags: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root");
    images::copy_files(
        &path_from_env("CLUSTER_TOOLS")
            .join("programs")
            .join(program),
        &root,
    );
    images::copy_files(&path_from_env("CLUSTER_STATE").join("busybox"), &root);
    for (path, text) in files.iter().chain(&[("etc/passwd", PASSWD)]) {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let flags = [flags, &["--env=PATH=/usr/local/bin:/usr/sbin:/bin"]].concat();
    images::push(name, &root, &flags);
}

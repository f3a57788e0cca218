//! Certificates from files, and verification of the client.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::certificates::{Ca, Pair, expiry_metric};
use crate::support::server::{Server, client_trusting};
use crate::support::{assert_mentions, injector, run, until};

/// As the kubelet updates a Secret's volume.
fn swap_in(folder: &Path, version: &str, pair: &Pair) {
    fs::create_dir(folder.join(version)).unwrap();
    fs::write(folder.join(version).join("crt"), &pair.certificate).unwrap();
    fs::write(folder.join(version).join("key"), &pair.key).unwrap();
    symlink(version, folder.join("next")).unwrap();
    fs::rename(folder.join("next"), folder.join("data")).unwrap();
}

#[test]
fn files_are_reloaded_and_the_last_good_pair_stays() {
    let (folder, old, new) = (tempfile::tempdir().unwrap(), Ca::new("old"), Ca::new("new"));
    let folder = folder.path();
    swap_in(folder, "1", &old.issue("127.0.0.1", 2090));
    let flags = [
        format!("--tls-cert-file={}/data/crt", folder.display()),
        format!("--tls-key-file={}/data/key", folder.display()),
    ];
    let server = Server::start(&[&flags[0], &flags[1]]);
    let trusts = |ca: &Ca| {
        client_trusting(&ca.pem())
            .build()
            .unwrap()
            .post(server.url("/inject"))
            .send()
            .is_ok()
    };
    assert!(trusts(&old) && !trusts(&new));

    let next = new.issue("127.0.0.1", 2091);
    for (errors, certificate) in [(1, &next.certificate[..200]), (2, &next.certificate[..])] {
        fs::write(folder.join("data/crt"), certificate).unwrap();
        until("the bad pair to be seen", || {
            server
                .admin("/metrics")
                .1
                .contains(&format!("certificate_errors_total {errors}"))
        });
        assert!(trusts(&old));
    }
    assert_mentions(
        &run(
            injector()
                .args([
                    "serve",
                    "--standalone",
                    "--listen=127.0.0.1:0",
                    "--admin-listen=127.0.0.1:0",
                ])
                .args(&flags),
            "",
        )
        .failure(),
        &["data/crt", "does not fit"],
    );

    swap_in(folder, "2", &next);
    until("the new pair", || trusts(&new));
    assert_mentions(&server.admin("/metrics").1, &[&expiry_metric(2091)]);
}

#[test]
fn only_a_named_client_of_the_ca_gets_in() {
    let (file, ca) = (tempfile::NamedTempFile::new().unwrap(), Ca::new("cluster"));
    fs::write(&file, ca.pem()).unwrap();
    let server = Server::start(&[
        &format!("--client-ca-file={}", file.path().display()),
        "--client-names=kube-apiserver",
    ]);
    let gets_in = |pair: Option<Pair>| {
        let mut client = client_trusting(&server.ca());
        if let Some(pair) = pair {
            client = client.identity(
                reqwest::Identity::from_pem((pair.certificate + &pair.key).as_bytes()).unwrap(),
            );
        }
        client
            .build()
            .unwrap()
            .post(server.url("/inject"))
            .send()
            .is_ok()
    };
    assert!(gets_in(Some(ca.issue("kube-apiserver", 2090))));
    assert!(!gets_in(Some(ca.issue("node", 2090))));
    assert!(!gets_in(Some(
        Ca::new("cluster").issue("kube-apiserver", 2090)
    )));
    assert!(!gets_in(None));
    assert_eq!(server.admin("/readyz").0, 200);
}

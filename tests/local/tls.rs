//! Certificates from files, and verification of the client.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use reqwest::Identity;
use reqwest::blocking::ClientBuilder;

use crate::support::certificates::{Ca, Pair, expiry_metric};
use crate::support::server::{Server, client_trusting};
use crate::support::{assert_mentions, injector, run, until};

/// Puts the pair in `folder/data` by swapping a symlink, as the kubelet updates a Secret's volume.
fn swap_in(folder: &Path, version: &str, pair: &Pair) {
    fs::create_dir(folder.join(version)).unwrap();
    fs::write(folder.join(version).join("crt"), &pair.certificate).unwrap();
    fs::write(folder.join(version).join("key"), &pair.key).unwrap();
    symlink(version, folder.join("next")).unwrap();
    fs::rename(folder.join("next"), folder.join("data")).unwrap();
}

fn flags_for_pair_in(folder: &Path) -> [String; 2] {
    [
        format!("--tls-cert-file={}/data/crt", folder.display()),
        format!("--tls-key-file={}/data/key", folder.display()),
    ]
}

/// Any status counts as an answer, because only the handshake is tested.
fn gets_answer(server: &Server, client: ClientBuilder) -> bool {
    let request = client.build().unwrap().post(server.url("/inject"));
    request.send().is_ok()
}

fn shows_certificate_from(server: &Server, ca: &Ca) -> bool {
    gets_answer(server, client_trusting(&ca.pem()))
}

fn accepts_client_with(server: &Server, pair: Pair) -> bool {
    let identity = Identity::from_pem((pair.certificate + &pair.key).as_bytes()).unwrap();
    gets_answer(server, client_trusting(&server.ca()).identity(identity))
}

#[test]
fn files_are_reloaded_and_the_last_good_pair_stays() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let old_ca = Ca::new("old");
    let new_ca = Ca::new("new");
    swap_in(folder, "1", &old_ca.issue("127.0.0.1", 2090));
    let [chain_flag, key_flag] = flags_for_pair_in(folder);
    let server = Server::start(&[&chain_flag, &key_flag]);
    assert!(shows_certificate_from(&server, &old_ca));
    assert!(!shows_certificate_from(&server, &new_ca));

    let new_pair = new_ca.issue("127.0.0.1", 2091);
    let half_written = &new_pair.certificate[..200];
    let without_its_key = &new_pair.certificate[..];
    for (errors, certificate) in [(1, half_written), (2, without_its_key)] {
        fs::write(folder.join("data/crt"), certificate).unwrap();
        until("the bad pair to be seen", || {
            server.metric("certificate_errors_total") == Some(errors)
        });
        assert!(shows_certificate_from(&server, &old_ca));
    }

    swap_in(folder, "2", &new_pair);
    until("the new pair", || shows_certificate_from(&server, &new_ca));
    assert_mentions(&server.metrics(), &[&expiry_metric(2091)]);
}

#[test]
fn a_key_that_does_not_fit_stops_the_start() {
    let folder = tempfile::tempdir().unwrap();
    let ca = Ca::new("test");
    let mismatched = Pair {
        certificate: ca.issue("127.0.0.1", 2090).certificate,
        key: ca.issue("127.0.0.1", 2090).key,
    };
    swap_in(folder.path(), "1", &mismatched);
    let mut command = injector();
    command
        .args(["serve", "--standalone"])
        .args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"])
        .args(flags_for_pair_in(folder.path()));
    let error = run(&mut command, "").failure();
    assert_mentions(&error, &["data/crt", "does not fit"]);
}

#[test]
fn only_a_named_client_of_the_ca_gets_in() {
    let ca = Ca::new("cluster");
    let ca_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&ca_file, ca.pem()).unwrap();
    let server = Server::start(&[
        &format!("--client-ca-file={}", ca_file.path().display()),
        "--client-names=kube-apiserver",
    ]);

    let api_server = ca.issue("kube-apiserver", 2090);
    let other_name = ca.issue("node", 2090);
    let other_ca = Ca::new("cluster").issue("kube-apiserver", 2090);
    assert!(accepts_client_with(&server, api_server));
    assert!(!accepts_client_with(&server, other_name));
    assert!(!accepts_client_with(&server, other_ca));
    assert!(!gets_answer(&server, client_trusting(&server.ca())));
    assert_eq!(server.admin("/readyz").0, 200);
}

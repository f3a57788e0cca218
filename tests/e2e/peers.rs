//! Other people's programs as judges: 1Password's own client of the double for Connect, and OpenSSH
//! of our keys.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{cluster_command, path_from_env};
use crate::support::connect::{Connect, id_of};
use crate::support::doubles::{from_hex, hex};
use crate::support::{assert_mentions, run, yaml};

fn peer(name: &str) -> Command {
    let mut command = cluster_command(path_from_env("CLUSTER_TOOLS").join("peers/bin").join(name));
    command.env("NO_PROXY", "*");
    command
}

/// Fetches the reference, and returns a folder that has the value in the file `f`.
fn fetch(connect: &Connect, reference: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(path_from_env("ROOTFS").join("op-injector"));
    command
        .env_clear()
        .env("OP_CONNECT_HOST", &connect.url)
        .env("OP_CONNECT_TOKEN", "test-t0ken");
    run(
        command
            .args(["fetch", "--file", "f", reference, "--dir"])
            .arg(folder.path()),
        "",
    )
    .ok();
    folder
}

#[test]
fn the_vendors_client_reads_from_the_double_what_we_do() {
    let account = yaml(
        "
- name: Shop Prod
  items:
  - title: Main database
    tags: [a]
    urls: [{label: site, primary: true, href: 'https://db.example'}]
    sections: [{id: s1, label: Replica}]
    fields:
    - {id: password, label: password, type: CONCEALED, purpose: PASSWORD, value: \"two\\nlines ü\"}
    - {label: password, type: CONCEALED, value: other, section: {id: s1}}
    - {id: notesPlain, label: notesPlain, type: STRING, purpose: NOTES, value: ''}
    - {label: code, type: OTP, value: 'otpauth://totp/x', totp: '123456'}
    files: [{name: key.der, hex: 00ff0a}]
  - {title: api, fields: [{label: credential, type: CONCEALED, value: c}]}
- {name: second, items: [{title: document, category: DOCUMENT, files: [{name: a.txt, hex: '61'}]}]}
- {name: private, outOfScope: true}",
    );
    let connect = Connect::start("127.0.0.1", &account);
    let printed = run(
        peer("python").args([
            "tests/e2e/vendor_client.py",
            &connect.url,
            &id_of("private"),
        ]),
        "",
    )
    .ok();
    let seen: Value = serde_json::from_str(&printed).unwrap();
    assert_mentions(
        &seen["refusals"].to_string(),
        &["Received 401", "Received 403"],
    );
    assert_eq!(
        seen["values"]["op://Shop Prod/Main database/key.der"],
        "00ff0a"
    );
    assert_eq!(seen["values"].as_object().unwrap().len(), 8, "{seen:#}");
    for (reference, value) in seen["values"].as_object().unwrap() {
        assert_eq!(
            hex(&fs::read(fetch(&connect, reference).path().join("f")).unwrap()),
            *value,
            "{reference}"
        );
    }
}

/// Encodes a key as 1Password does: PKCS#8 version 2, with the public key under an explicit tag.
fn in_1passwords_form(private: &str, public: &[u8]) -> String {
    let der = pem::parse(private).unwrap().into_contents();
    let parts = [
        &from_hex("3053020101")[..],
        &der[5..],
        &from_hex("a123032100"),
        public,
    ];
    pem::encode(&pem::Pem::new("PRIVATE KEY", parts.concat()))
}

#[test]
fn openssh_signs_with_the_keys_that_we_convert() {
    let openssl =
        |words: &str, input: &str| run(peer("openssl").args(words.split(' ')), input).ok();
    let (ed25519, rsa) = (
        openssl("genpkey -algorithm ed25519", ""),
        openssl("genpkey -algorithm rsa", ""),
    );
    let public = pem::parse(openssl("pkey -pubout", &ed25519))
        .unwrap()
        .into_contents()
        .split_off(12);
    let ed25519_public = [
        &from_hex("0000000b")[..],
        b"ssh-ed25519",
        &from_hex("00000020"),
        &public,
    ]
    .concat();
    let ed25519_public = format!(
        "ssh-ed25519 {}",
        base64::Engine::encode(&base64::prelude::BASE64_STANDARD, ed25519_public)
    );
    let rsa_public = run(
        peer("ssh-keygen").args(["-im", "PKCS8", "-f", "/dev/stdin"]),
        openssl("pkey -pubout", &rsa),
    )
    .ok();

    for (private, public) in [
        (in_1passwords_form(&ed25519, &public), &ed25519_public),
        (ed25519, &ed25519_public),
        (openssl("pkey -traditional", &rsa), &rsa_public),
        (rsa, &rsa_public),
    ] {
        let fields = json!([{"id": "private_key", "label": "private key", "type": "SSHKEY", "value": private}]);
        let connect = Connect::start(
            "127.0.0.1",
            &json!([{"name": "v", "items": [{"title": "i", "fields": fields}]}]),
        );
        let folder = fetch(&connect, "op://v/i/private key?ssh-format=openssh");
        let path = |name: &str| folder.path().join(name);
        assert!(
            fs::read_to_string(path("f"))
                .unwrap()
                .starts_with("-----BEGIN OPENSSH PRIVATE KEY-----\n")
        );
        fs::set_permissions(path("f"), fs::Permissions::from_mode(0o600)).unwrap();
        fs::write(path("signers"), format!("test {public}")).unwrap();

        let keygen = |words: &str| {
            run(
                peer("ssh-keygen")
                    .current_dir(&folder)
                    .args(words.split(' ')),
                "message",
            )
            .ok()
        };
        fs::write(path("signature"), keygen("-Y sign -n test -f f")).unwrap();
        assert_mentions(
            &keygen("-Y verify -n test -I test -f signers -s signature"),
            &["Good"],
        );
    }
}

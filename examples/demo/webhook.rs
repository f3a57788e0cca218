//! Plays the API server. It starts the webhook, sends it a review over HTTPS, and applies the
//! patch.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// Injects `pod`. `injector` is a command for `op-injector`, with no arguments yet.
pub fn admit(mut injector: Command, pod: &mut Value) -> Result<()> {
    let ca = tempfile::NamedTempFile::new()?;
    let mut server = injector
        .args([
            "serve",
            "--standalone",
            "--listen=127.0.0.1:0",
            "--admin-listen=127.0.0.1:0",
            "--write-ca-file",
        ])
        .arg(ca.path())
        .stdout(Stdio::piped())
        .spawn()?;
    // The server is stopped even if the review fails.
    let outcome = review_and_patch(&mut server, ca.path(), pod);
    server.kill()?;
    server.wait()?;
    outcome
}

fn review_and_patch(server: &mut Child, ca_file: &Path, pod: &mut Value) -> Result<()> {
    let url = format!("https://{}/inject", read_address(server)?);
    let answer: Value = https_client(ca_file)?
        .post(&url)
        .json(&review_of(pod))
        .send()?
        .error_for_status()?
        .json()?;
    let encoded = answer["response"]["patch"]
        .as_str()
        .with_context(|| format!("no patch in {answer}"))?;
    let patch: json_patch::Patch = serde_json::from_slice(&BASE64_STANDARD.decode(encoded)?)?;
    json_patch::patch(pod, &patch)?;
    Ok(())
}

/// The server picks a free port, and gives its address in the first line of its log.
fn read_address(server: &mut Child) -> Result<String> {
    let log = BufReader::new(server.stdout.as_mut().context("no log")?);
    let first_line = log.lines().next().context("the server did not start")??;
    let entry: Value = serde_json::from_str(&first_line)?;
    Ok(entry["address"].as_str().context("no address")?.into())
}

fn https_client(ca_file: &Path) -> Result<reqwest::blocking::Client> {
    // This fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .ok();
    let ca = reqwest::Certificate::from_pem(&std::fs::read(ca_file)?)?;
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([ca])
        .build()?;
    Ok(client)
}

fn review_of(pod: &Value) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "demo",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "operation": "CREATE",
            "namespace": "demo",
            "object": pod,
        },
    })
}

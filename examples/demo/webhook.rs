//! The API server's part: starts the webhook, sends it a review over HTTPS, and applies its patch.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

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
    let outcome = ask(&mut server, ca.path(), pod);
    server.kill()?;
    server.wait()?;
    outcome
}

fn ask(server: &mut Child, ca: &Path, pod: &mut Value) -> Result<()> {
    let mut log = BufReader::new(server.stdout.as_mut().context("no log")?).lines();
    let started: Value = serde_json::from_str(&log.next().context("the server did not start")??)?;
    let url = format!(
        "https://{}/inject",
        started["address"].as_str().context("no address")?
    );
    let request = json!({"uid": "demo", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE", "namespace": "demo", "object": pod});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});

    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .ok();
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([reqwest::Certificate::from_pem(&std::fs::read(ca)?)?])
        .build()?;
    let answer: Value = client
        .post(&url)
        .json(&review)
        .send()?
        .error_for_status()?
        .json()?;
    let patch = answer["response"]["patch"]
        .as_str()
        .with_context(|| format!("no patch in {answer}"))?;
    Ok(json_patch::patch(
        pod,
        &serde_json::from_slice::<json_patch::Patch>(&BASE64_STANDARD.decode(patch)?)?,
    )?)
}

//! `make demo`: starts the server, sends it `pod.yaml` in an `AdmissionReview` over HTTPS, and shows the result.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let program = std::env::args().nth(1).context("usage: demo PATH/TO/op-injector")?;
    let ca = tempfile::NamedTempFile::new()?;
    let mut server = Command::new(program)
        .args(["serve", "--standalone", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0", "--write-ca-file"])
        .arg(ca.path())
        .stdout(Stdio::piped())
        .spawn()?;
    let outcome = show(&mut server, ca.path());
    server.kill()?;
    server.wait()?;
    outcome
}

fn show(server: &mut Child, ca: &std::path::Path) -> Result<()> {
    let mut log = BufReader::new(server.stdout.as_mut().context("no log")?).lines();
    let started: Value = serde_json::from_str(&log.next().context("the server did not start")??)?;
    let url = format!("https://{}/inject", started["address"].as_str().context("no address")?);

    let mut pod: Value = serde_saphyr::from_str(include_str!("pod.yaml"))?;
    println!("# Before\n{}", serde_saphyr::to_string(&pod)?);
    let request = json!({"uid": "demo", "kind": {"group": "", "version": "v1", "kind": "Pod"}, "operation": "CREATE", "namespace": "demo", "object": pod});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});

    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([reqwest::Certificate::from_pem(&std::fs::read(ca)?)?])
        .build()?;
    let answer: Value = client.post(&url).json(&review).send()?.error_for_status()?.json()?;
    let patch = answer["response"]["patch"].as_str().with_context(|| format!("no patch in {answer}"))?;
    json_patch::patch(&mut pod, &serde_json::from_slice::<json_patch::Patch>(&BASE64_STANDARD.decode(patch)?)?)?;
    println!("# After POST {url}\n{}", serde_saphyr::to_string(&pod)?);
    println!("# The server's log line\n{}", log.next().context("the server logged nothing")??);
    Ok(())
}

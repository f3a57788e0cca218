//! The real server, standalone on loopback, and a client that speaks to it as an API server does.

use std::fs::{self, File};
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::blocking::{Client, ClientBuilder};
use serde_json::Value;
use tempfile::TempDir;

pub use super::in_process::Answer;
pub use super::review;
use super::{eventually, injector, items};

pub fn client_builder() -> ClientBuilder {
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .ok();
    Client::builder()
        .no_proxy()
        .timeout(std::time::Duration::from_mins(2))
}

pub fn client_trusting(ca: &str) -> ClientBuilder {
    client_builder().tls_certs_only(reqwest::Certificate::from_pem_bundle(ca.as_bytes()).unwrap())
}

pub fn refusals(metrics: &str, reason: &str) -> usize {
    let series = format!("op_injector_refusals_total{{reason=\"{reason}\"}} ");
    metrics
        .lines()
        .find_map(|line| line.strip_prefix(&series))
        .map_or(0, |count| count.parse().unwrap())
}

pub struct Server {
    pub process: Child,
    folder: TempDir,
    pub address: String,
    admin_address: String,
    pub client: Client,
}

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::start_from(injector(), flags)
    }

    pub fn start_from(mut command: Command, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (log, ca) = (folder.path().join("log"), folder.path().join("ca"));
        let is_standalone = !command.get_envs().any(|(name, _)| name == "KUBECONFIG");
        command
            .args([
                "serve",
                "--listen=127.0.0.1:0",
                "--admin-listen=127.0.0.1:0",
            ])
            .args(flags);
        command.args(is_standalone.then_some("--standalone"));
        if !flags.iter().any(|flag| flag.starts_with("--tls-cert-file")) {
            command.arg("--write-ca-file").arg(&ca);
        }
        // No test may reach a real registry, whatever image it names.
        if !flags
            .iter()
            .any(|flag| flag.starts_with("--allowed-registry"))
        {
            command.arg("--allowed-registry=none.invalid");
        }
        let mut process = command.stdout(File::create(&log).unwrap()).spawn().unwrap();
        let (address, admin_address) = eventually("the server", || {
            assert_eq!(process.try_wait().unwrap(), None, "the server ended");
            let text = fs::read_to_string(&log).unwrap();
            let mut addresses = text
                .split(['"', '=', ' '])
                .filter(|word| word.starts_with("127.0.0.1:"))
                .map(String::from);
            addresses.next().zip(addresses.next())
        });
        let client = fs::read_to_string(ca).map_or_else(
            |_| client_builder().tls_certs_only([]),
            |ca| client_trusting(&ca),
        );
        Self {
            process,
            folder,
            address,
            admin_address,
            client: client.build().unwrap(),
        }
    }

    pub fn ca(&self) -> String {
        fs::read_to_string(self.folder.path().join("ca")).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.address)
    }

    pub fn admin(&self, path: &str) -> (u16, String) {
        let response = self
            .client
            .get(format!("http://{}{path}", self.admin_address))
            .send()
            .unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    pub fn refusals(&self, reason: &str) -> usize {
        refusals(&self.admin("/metrics").1, reason)
    }

    pub fn post(
        &self,
        path: &str,
        content_type: &str,
        body: impl Into<reqwest::blocking::Body>,
    ) -> (u16, String) {
        let response = self
            .client
            .post(self.url(path))
            .header("content-type", content_type)
            .body(body)
            .send()
            .unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// Checks the answer as an API server would, and applies its patch.
    pub fn send(&self, path: &str, review: &Value) -> Answer {
        let (status, text) = self.post(path, "application/json", review.to_string());
        assert_eq!(status, 200, "{text}");
        let answer: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(
            [&answer["apiVersion"], &answer["kind"]],
            ["admission.k8s.io/v1", "AdmissionReview"]
        );
        let response = &answer["response"];
        assert_eq!(response["uid"], review["request"]["uid"]);
        assert_eq!(
            response["patchType"] == "JSONPatch",
            response["patch"].is_string()
        );
        assert_eq!(
            response["allowed"],
            !response["status"]["message"].is_string()
        );

        let patch = BASE64_STANDARD
            .decode(response["patch"].as_str().unwrap_or_default())
            .unwrap();
        let warnings = items(&response["warnings"])
            .iter()
            .map(|warning| warning.as_str().unwrap().into())
            .collect();
        Answer::new(
            &review["request"]["object"],
            String::from_utf8(patch).unwrap(),
            warnings,
            response["status"]["message"].as_str().map(String::from),
        )
    }

    pub fn admit(&self, pod: &Value) -> Answer {
        self.send("/inject", &review(pod))
    }

    #[track_caller]
    pub fn inject(&self, pod: &Value) -> Value {
        self.admit(pod).into_pod()
    }

    #[track_caller]
    pub fn denial(&self, pod: &Value) -> String {
        self.admit(pod).into_denial()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

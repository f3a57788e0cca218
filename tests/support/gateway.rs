//! The real gateway on loopback, between a double of 1Password and a double of the API server.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use op_contract::gateway::GatewayEndpoint;
use op_contract::gateway::v1::ROUTE;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::api_server::ApiServer;
use super::connect::Connect;
use super::doubles::{OP, write_script};
use super::server::{addresses_in, client_trusting, metric};
use super::token_reviews::{self, AUDIENCE, pod_token};
use super::{eventually, injector, until};

/// An edit is served once it is this old.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// With this quota, the gateway can afford every check.
pub const AMPLE_QUOTA: u64 = 100_000_000;

/// How the gateway reads 1Password.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upstream {
    Connect,
    ServiceAccount,
}

pub const UPSTREAMS: [Upstream; 2] = [Upstream::Connect, Upstream::ServiceAccount];

pub fn rule_for_everything() -> Value {
    json!([{"name": "all", "namespaces": ["*"], "vaults": ["*"]}])
}

pub struct Gateway {
    pub process: Child,
    pub upstream: Upstream,
    /// The double for Connect, which also holds the account of the double for `op`.
    pub store: Connect,
    pub api_server: Arc<ApiServer>,
    pub rules: Value,
    pub endpoint: GatewayEndpoint,
    admin_address: String,
    client: Client,
    /// The folder holds the gateway's inputs and its two logs.
    folder: TempDir,
}

impl Gateway {
    pub fn start(upstream: Upstream, account: &Value, rules: &Value) -> Self {
        let store = Connect::start("127.0.0.1", account);
        Self::start_from(injector(), upstream, store, rules, None)
    }

    /// Runs `command` as a gateway. If `audit` is given, the audit log goes there.
    pub fn start_from(
        command: Command,
        upstream: Upstream,
        store: Connect,
        rules: &Value,
        audit: Option<Stdio>,
    ) -> Self {
        store.state().daily_limit = AMPLE_QUOTA;
        let api_server = ApiServer::start().into();
        Self::launch(command, upstream, store, api_server, rules, audit)
    }

    /// Runs `command` as one of the replicas that share `api_server`. It may not be ready yet.
    /// `command` must name the identity file, and the gateway's own token is in `identity`.
    pub fn start_replica(
        mut command: Command,
        upstream: Upstream,
        store: &Connect,
        api_server: &Arc<ApiServer>,
        rules: &Value,
    ) -> Self {
        command.env("OP_INJECTOR_POD_IP", "127.0.0.1");
        let (store, api_server) = (store.clone(), api_server.clone());
        Self::launch(command, upstream, store, api_server, rules, None)
    }

    pub fn await_ready(&self) {
        until("the replica", || self.admin("/readyz") == "ok\n");
    }

    fn launch(
        mut command: Command,
        upstream: Upstream,
        store: Connect,
        api_server: Arc<ApiServer>,
        rules: &Value,
        audit: Option<Stdio>,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let ca = api_server.ca.pem();
        write_inputs(root, &api_server, rules);

        command
            .current_dir(root)
            .env("KUBECONFIG", "kubeconfig")
            .args(["gateway", "--rules-file=rules", "--token-file=token"])
            .args(["--tls-cert-file=certificate", "--tls-key-file=key"])
            .args(["--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"]);
        match upstream {
            Upstream::Connect => command.args(["--connect-host", &store.url]),
            Upstream::ServiceAccount => {
                // The gateway's own proxy would also take its calls to the API server.
                let script = format!("HTTPS_PROXY={} exec {} \"$@\"", store.url, OP.display());
                write_script(&root.join("op"), &script);
                command.env("PATH", root)
            }
        };
        let create = |name: &str| File::create(root.join(name)).unwrap();
        command.stdout(audit.unwrap_or_else(|| create("audit").into()));
        let mut process = command.stderr(create("log")).spawn().unwrap();
        let (address, admin_address) = eventually("the gateway", || {
            let log = fs::read_to_string(root.join("log")).unwrap();
            assert_eq!(process.try_wait().unwrap(), None, "{log}");
            addresses_in(&log)
        });
        let address: SocketAddr = address.parse().unwrap();
        let client = client_trusting(&ca).resolve(AUDIENCE, address);
        Self {
            process,
            upstream,
            store,
            api_server,
            rules: rules.clone(),
            endpoint: GatewayEndpoint {
                host: AUDIENCE.into(),
                port: address.port(),
                address: Some(address.ip()),
                ca,
            },
            admin_address,
            client: client.build().unwrap(),
            folder,
        }
    }

    pub fn url(&self) -> String {
        format!("https://{AUDIENCE}:{}{ROUTE}", self.endpoint.port)
    }

    /// A client that connects from `source`, which must be a loopback address.
    pub fn async_client(&self, source: Ipv4Addr) -> reqwest::Client {
        let ca = reqwest::Certificate::from_pem(self.endpoint.ca.as_bytes()).unwrap();
        reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([ca])
            .resolve(AUDIENCE, (Ipv4Addr::LOCALHOST, 0).into())
            .local_address(IpAddr::V4(source))
            .build()
            .unwrap()
    }

    /// A request to the fetch route, with no token and no body yet.
    pub fn post(&self) -> RequestBuilder {
        self.client.post(self.url())
    }

    /// The same for another route.
    pub fn post_to(&self, route: &str) -> RequestBuilder {
        self.client.post(self.url().replace(ROUTE, route))
    }

    /// The status and the body of the answer to one request.
    pub fn ask(&self, token: &str, request: &Value) -> (u16, String) {
        let response = self.post().bearer_auth(token).json(request).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// Gives the gateway another token for 1Password, as the kubelet does when its Secret changes.
    pub fn set_token(&self, token: &str) {
        let root = self.folder.path();
        fs::write(root.join("next-token"), token).unwrap();
        fs::rename(root.join("next-token"), root.join("token")).unwrap();
    }

    /// Waits until no answer can come from before this call.
    pub fn await_freshness() {
        std::thread::sleep(FRESH_FOR);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    pub fn audit_text(&self) -> String {
        fs::read_to_string(self.folder.path().join("audit")).unwrap()
    }

    pub fn audit(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap();
        self.audit_text().lines().map(parse).collect()
    }

    /// The body of an answer from the admin port.
    pub fn admin(&self, path: &str) -> String {
        let url = format!("http://{}{path}", self.admin_address);
        self.client.get(url).send().unwrap().text().unwrap()
    }

    /// `series` is given without the prefix `op_injector_gateway_`.
    pub fn metric(&self, series: &str) -> Option<usize> {
        let series = format!("op_injector_gateway_{series}");
        metric(&self.admin("/metrics"), &series)
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "the log of the gateway ({:?}):\n{}",
                self.upstream,
                self.log()
            );
        }
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn write_inputs(root: &Path, api_server: &ApiServer, rules: &Value) {
    let pair = api_server.ca.issue(AUDIENCE, 2100);
    for (name, content) in [
        ("kubeconfig", token_reviews::kubeconfig(&api_server.mock)),
        (
            "identity",
            pod_token("system", "op-injector-gateway", "replica"),
        ),
        ("rules", rules.to_string()),
        ("token", "test-first\n".into()),
        ("certificate", pair.certificate),
        ("key", pair.key),
    ] {
        fs::write(root.join(name), content).unwrap();
    }
}

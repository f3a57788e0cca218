//! A new pod with one container, for tests of the fetch. The core injects the pod, and the model of
//! the kubelet runs its fetch, so the fetch gets a fetch spec as it does in a cluster.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use op_contract::credentials::{CONNECT_HOST, CONNECT_TOKEN, SERVICE_ACCOUNT_TOKEN};
use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::support::in_process::TestInjector;
use crate::support::resolvers::Resolver;
use crate::support::{Ran, key, list, pod, run};
use crate::volume::{SHOW, TOKEN, Volume, exec_command, file_names};

/// Names and values, of variables or of settings.
type Pairs<'a> = [(&'a str, &'a str)];

/// The Secret from which the container gets its tokens.
const TOKEN_SECRET: &str = "tokens";

pub struct AppPod {
    /// The pod before injection.
    manifest: Value,
    injector: TestInjector,
    kubelet: Kubelet,
}

impl AppPod {
    /// A pod whose fetch calls `op`. `env` includes the credentials. The mode is `isolated`, unless
    /// `settings` give another.
    pub fn new(env: &Pairs<'_>, settings: &Pairs<'_>) -> Self {
        Self::injected_by(TestInjector::new(&[]), env, settings)
    }

    fn injected_by(injector: TestInjector, env: &Pairs<'_>, settings: &Pairs<'_>) -> Self {
        let mut manifest = pod(
            "inject: app, mode: isolated",
            "containers: [{name: app, command: [/app]}]",
        );
        for (name, value) in settings {
            manifest["metadata"]["annotations"][key(name)] = (*value).into();
        }
        let mut app = Self {
            kubelet: Kubelet::new(&manifest, []),
            injector,
            manifest,
        };
        app.set_env(env);
        app
    }

    /// A pod whose fetch reads the Connect server at `url` by itself. `env` may override the host
    /// and the token.
    pub fn with_connect(url: &str, env: &Pairs<'_>, settings: &Pairs<'_>) -> Self {
        let credentials = [(CONNECT_HOST, url), (CONNECT_TOKEN, "test-t0ken")];
        Self::new(
            &[&credentials, env].concat(),
            &[&[("resolver", "connect")], settings].concat(),
        )
    }

    /// A pod with working credentials for `resolver`.
    pub fn with_resolver(resolver: &Resolver, env: &Pairs<'_>, settings: &Pairs<'_>) -> Self {
        match resolver {
            Resolver::Op => Self::new(&[env, &[TOKEN]].concat(), settings),
            Resolver::OpThroughConnect(connect) => {
                let settings = [settings, &[("resolver", "op")]].concat();
                Self::with_connect(&connect.url, env, &settings)
            }
            Resolver::Connect(connect) => Self::with_connect(&connect.url, env, settings),
            _ => Self::injected_by(resolver.injector(), env, settings),
        }
    }

    /// Replaces the container's variables and keeps the volumes, as when a Secret or a `ConfigMap`
    /// changes between two starts of the fetch. If a name is given twice, the later value wins.
    pub fn set_env(&mut self, env: &Pairs<'_>) {
        let variables: BTreeMap<&str, &str> = env.iter().copied().collect();
        let mut entries = Vec::new();
        let mut tokens = json!({});
        for (name, value) in variables {
            if [SERVICE_ACCOUNT_TOKEN, CONNECT_TOKEN].contains(&name) {
                tokens[name] = value.into();
                let selector = json!({"name": TOKEN_SECRET, "key": name});
                entries.push(json!({"name": name, "valueFrom": {"secretKeyRef": selector}}));
            } else {
                entries.push(json!({"name": name, "value": value}));
            }
        }
        self.manifest["spec"]["containers"][0]["env"] = entries.into();
        self.kubelet.objects.insert(TOKEN_SECRET.into(), tokens);
        self.kubelet.pod = self.injector.inject(&self.manifest);
    }

    /// Injects the pod again with a `ConfigMap` of CA certificates, which `folder` stands in for.
    pub fn mount_ca_folder(&mut self, folder: &Path) {
        self.kubelet.pod = TestInjector::new(&["--init-ca-config-map=ca"]).inject(&self.manifest);
        self.replace_in_fetch_spec("/op/ca/", folder.to_str().unwrap());
    }

    /// Edits the JSON text of the fetch spec, which must hold `from`.
    pub fn replace_in_fetch_spec(&mut self, from: &str, to: &str) {
        let helpers = list(&mut self.kubelet.pod, "/spec/initContainers");
        let spec = list(helpers.last_mut().unwrap(), "/env")
            .iter_mut()
            .find(|entry| entry["name"] == "OP_LAUNCH_SPEC_0")
            .unwrap();
        let text = spec["value"].as_str().unwrap();
        assert!(text.contains(from), "{text}");
        spec["value"] = text.replace(from, to).into();
    }

    pub fn fetch(&self) -> Ran {
        self.fetch_with_flags(&[])
    }

    /// `flags` are those that only tests give, such as `--op` and `--time-limit`. A fetch that
    /// reads Connect by itself must never print a token, a secret or the server's own text.
    pub fn fetch_with_flags(&self, flags: &[&str]) -> Ran {
        let ran = self.kubelet.fetch_with_flags("op-fetch-app", &[], flags);
        if self.manifest["metadata"]["annotations"][key("resolver")] == "connect" {
            let output = format!("{}{}", ran.out, ran.err);
            for private in ["t0ken", "s3cret", "TEXT-FROM-THE-SERVER"] {
                assert!(!output.contains(private), "{output}");
            }
        }
        ran
    }

    /// What the last fetch has left for the kubelet to put in the pod's status.
    pub fn termination_message(&self) -> String {
        self.kubelet.receipt()
    }

    /// `op-launch exec --` in the container, with exactly these variables.
    pub fn exec_command(&self, env: &Pairs<'_>) -> Command {
        exec_command(&self.path(""), env)
    }

    /// Runs `show` through [`Self::exec_command`].
    pub fn show(&self, env: &Pairs<'_>) -> Ran {
        run(self.exec_command(env).arg(&*SHOW), "")
    }

    pub fn set_pod_token(&self, token: &str) {
        self.kubelet.set_pod_token(token);
    }

    pub fn volume(&self) -> &Volume {
        &self.kubelet.volume
    }

    /// The path of a file in the container's secrets volume.
    pub fn path(&self, name: &str) -> PathBuf {
        self.volume().path("app").join(name)
    }

    /// The sorted names of the files in the container's secrets volume.
    pub fn files(&self) -> Vec<String> {
        file_names(&self.path(""))
    }
}

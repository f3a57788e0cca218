//! Admits pods by calling the core, with no server and no child process.

use std::collections::BTreeMap;
use std::convert::Infallible;

use op_contract::gateway::GatewayEndpoint;
use op_contract::rules::Rules;
use op_core::decide::{DecisionInput, Undecided, decide};
use op_core::gateway::{GatewayFacts, GatewayLocation};
use op_core::message::{Denial, Warnings};
use op_core::observe::Observation;
use op_core::patch::Patch;
use op_core::pod::{Entrypoints, workload};
use op_core::settings::{self, Defaults};
use op_core::{Config, lint};
use serde_json::Value;

pub const NAMESPACE: &str = "shop";

/// The outcome of one admission, as an API server sees it.
pub struct Answer {
    /// The pod after the patch.
    pub pod: Value,
    /// The JSON Patch, or an empty string if there is none.
    pub patch: String,
    pub warnings: Vec<String>,
    pub denial: Option<String>,
}

impl Answer {
    /// Applies the patch to the pod, and fails if an API server would refuse the answer.
    pub fn new(pod: &Value, patch: String, warnings: Vec<String>, denial: Option<String>) -> Self {
        assert!(!warnings.concat().contains(char::is_control));
        let mut pod = pod.clone();
        if !patch.is_empty() {
            let operations: json_patch::Patch =
                serde_json::from_str(&patch).unwrap_or_else(|error| panic!("{error}: {patch}"));
            json_patch::patch(&mut pod, &operations)
                .unwrap_or_else(|error| panic!("{error}: {patch}\n{pod}"));
        }
        Self {
            pod,
            patch,
            warnings,
            denial,
        }
    }

    /// The patched pod, which must have been admitted.
    #[track_caller]
    pub fn into_pod(self) -> Value {
        assert_eq!(self.denial, None);
        self.pod
    }

    /// The message with which the pod must have been denied.
    #[track_caller]
    pub fn into_denial(self) -> String {
        let Some(denial) = self.denial else {
            panic!("the pod was admitted: {}", self.pod)
        };
        denial
    }
}

/// An injector for the namespace [`NAMESPACE`]. It knows no image's entrypoint.
pub struct TestInjector {
    config: Config,
    gateway: Option<(Rules, GatewayEndpoint)>,
    namespace: Defaults,
}

impl TestInjector {
    /// `flags` are those of `op-injector serve` that say what is injected, each as `--name=value`.
    /// The golden pairs prove that the real programs have the same defaults, and read flags alike.
    pub fn new(flags: &[&str]) -> Self {
        let mut config = Config {
            op_repository: "docker.io/1password/op".into(),
            op_pull_policy: "IfNotPresent".into(),
            init_image: concat!("localhost/op-injector:", env!("CARGO_PKG_VERSION")).into(),
            init_pull_policy: "IfNotPresent".into(),
            init_uid: Some(999),
            ..Config::default()
        };
        let mut defaults = BTreeMap::new();
        for flag in flags {
            let (name, value) = flag.split_once('=').expect("a flag has a value");
            match name {
                "--default" => {
                    let (setting, value) = value.split_once('=').expect("a setting has a value");
                    defaults.insert(setting.to_owned(), value.to_owned());
                }
                "--op-image-repository" => config.op_repository = value.into(),
                "--op-image-pull-policy" => config.op_pull_policy = value.into(),
                "--init-image" => config.init_image = value.into(),
                "--init-image-pull-policy" => config.init_pull_policy = value.into(),
                "--init-image-pull-secrets" => {
                    config.init_pull_secrets = value.split(',').map(String::from).collect();
                }
                "--init-run-as-user" if value == "inherit" => config.init_uid = None,
                "--init-run-as-user" => config.init_uid = Some(value.parse().unwrap()),
                "--init-resources" => config.init_resources = serde_json::from_str(value).unwrap(),
                "--refresh-resources" => {
                    config.refresh_resources = serde_json::from_str(value).unwrap();
                }
                "--init-ca-config-map" => config.ca_config_map = Some(value.into()),
                _ => panic!("TestInjector does not know the flag {name}"),
            }
        }
        config.defaults = Defaults::from_names(defaults);
        Self {
            config,
            gateway: None,
            namespace: Defaults::default(),
        }
    }

    pub fn with_gateway(mut self, rules: &Value, endpoint: GatewayEndpoint) -> Self {
        self.gateway = Some((Rules::from_value(rules).unwrap(), endpoint));
        self
    }

    /// Each setting is a name without the domain, and a value.
    pub fn with_namespace_settings(mut self, settings: &[(&str, &str)]) -> Self {
        let owned = settings
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()));
        self.namespace = Defaults::from_names(owned);
        self
    }

    fn gateway_facts(&self) -> GatewayFacts<'_> {
        match &self.gateway {
            Some((rules, endpoint)) => {
                GatewayFacts::new(rules, NAMESPACE, GatewayLocation::At(endpoint))
            }
            None => GatewayFacts::default(),
        }
    }

    /// Runs the core on a pod in JSON, as the webhook does.
    pub fn decide(&self, json: &str, warnings: &mut Warnings) -> Result<Patch, Denial> {
        let pod = workload::read(json, &[]).expect("the pod is readable").pod;
        if !settings::is_requested(&pod.metadata) {
            lint::about_unrequested(&pod, warnings);
            return Ok(Patch::default());
        }
        let input = DecisionInput {
            observation: &Observation::of(&pod),
            pod_bytes: json.len(),
            namespace: &self.namespace,
            config: &self.config,
            gateway: self.gateway_facts(),
        };
        match decide(input, |_| Ok::<_, Infallible>(Entrypoints::new()), warnings) {
            Ok(decision) => Ok(decision.patch),
            Err(Undecided::Denied(denial)) => Err(denial),
        }
    }

    pub fn admit(&self, pod: &Value) -> Answer {
        let mut warnings = Warnings::default();
        let (mut patch_json, mut denial_message) = (String::new(), None);
        match self.decide(&pod.to_string(), &mut warnings) {
            Ok(patch) if patch.is_empty() => {}
            Ok(patch) => patch_json = String::from_utf8(patch.to_json()).unwrap(),
            Err(denial) => denial_message = Some(denial.to_string()),
        }
        let warnings = warnings
            .messages()
            .iter()
            .map(|message| format!("op-injector: {message}"))
            .collect();
        Answer::new(pod, patch_json, warnings, denial_message)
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

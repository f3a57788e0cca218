//! The fields of a container that the injector reads.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::decoding::{List, Text};
use super::resources::Resources;
use super::security_context::SecurityContext;
use super::volume::VolumeMount;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct Container<'a> {
    pub name: Text<'a>,
    pub image: Option<Text<'a>>,
    pub image_pull_policy: Option<Text<'a>>,
    pub command: List<Text<'a>>,
    pub args: List<Text<'a>>,
    pub env: List<EnvVar<'a>>,
    pub env_from: List<&'a RawValue>,
    pub volume_mounts: List<VolumeMount<'a>>,
    pub volume_devices: List<VolumeMount<'a>>,
    pub resources: Option<Resources<'a>>,
    pub security_context: Option<SecurityContext<'a>>,
    restart_policy: Option<Text<'a>>,
    liveness_probe: Option<Handler<'a>>,
    readiness_probe: Option<Handler<'a>>,
    startup_probe: Option<Handler<'a>>,
    lifecycle: Option<Lifecycle<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EnvVar<'a> {
    pub name: Text<'a>,
    value: Option<Text<'a>>,
    pub value_from: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Lifecycle<'a> {
    post_start: Option<Handler<'a>>,
    pre_stop: Option<Handler<'a>>,
}

/// A probe or a lifecycle hook.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Handler<'a> {
    exec: Option<Exec<'a>>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Exec<'a> {
    command: List<Text<'a>>,
}

impl<'a> Container<'a> {
    /// The words of `command`, and then the words of `args`.
    pub fn argv(&self) -> impl Iterator<Item = &str> {
        self.command
            .iter()
            .chain(self.args.iter())
            .map(|word| &**word)
    }

    /// Whether an init container is a native sidecar, which keeps running beside the app.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.as_deref() == Some("Always")
    }

    /// The command of each exec probe and exec hook, with the path of its field in the container.
    pub fn exec_handlers(&self) -> impl Iterator<Item = (&'static str, &[Text<'a>])> {
        let lifecycle = self.lifecycle.as_ref();
        let post_start = lifecycle.and_then(|hooks| hooks.post_start.as_ref());
        let pre_stop = lifecycle.and_then(|hooks| hooks.pre_stop.as_ref());
        [
            ("livenessProbe", self.liveness_probe.as_ref()),
            ("readinessProbe", self.readiness_probe.as_ref()),
            ("startupProbe", self.startup_probe.as_ref()),
            ("lifecycle/postStart", post_start),
            ("lifecycle/preStop", pre_stop),
        ]
        .into_iter()
        .filter_map(|(field, handler)| Some((field, handler?.exec_command()?)))
    }
}

impl<'a> Handler<'a> {
    fn exec_command(&self) -> Option<&[Text<'a>]> {
        let command: &[Text<'a>] = &self.exec.as_ref()?.command;
        (!command.is_empty()).then_some(command)
    }
}

impl EnvVar<'_> {
    /// The value as written, before `$(VAR)` is expanded. It is empty if the entry has none.
    pub fn value(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }
}

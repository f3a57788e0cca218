//! A model of the kubelet, which runs an injected pod's containers as processes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;

use crate::support::doubles::Shown;
use crate::support::running::Running;
use crate::support::{Ran, items, names, run};
use crate::volume::{OP, Volume};

pub type Env = BTreeMap<String, String>;

pub struct Kubelet {
    pub pod: Value,
    /// The data of Secrets and `ConfigMap`s, by name.
    pub objects: BTreeMap<String, Value>,
    /// Holds each container's secrets volume as a folder of its name.
    pub volume: Volume,
}

fn expand(mut text: &str, env: &Env) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once('$') {
        let (middle, rest) = match (
            after.strip_prefix('$'),
            after
                .strip_prefix('(')
                .and_then(|inner| inner.split_once(')')),
        ) {
            (Some(rest), _) => ("$".into(), rest),
            (_, Some((name, rest))) => {
                (env.get(name).cloned().unwrap_or(format!("$({name})")), rest)
            }
            _ => ("$".into(), after),
        };
        expanded.extend([before, &middle]);
        text = rest;
    }
    expanded + text
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Kubelet {
    pub fn new(pod: &Value, objects: impl IntoIterator<Item = (String, Value)>) -> Self {
        let volume = Volume::new();
        for name in ["containers", "initContainers"]
            .into_iter()
            .flat_map(|list| names(&pod["spec"][list]))
        {
            fs::create_dir(volume.path(name)).unwrap();
        }
        Self {
            pod: pod.clone(),
            objects: objects.into_iter().collect(),
            volume,
        }
    }

    fn container(&self, name: &str) -> &Value {
        let mut all = items(&self.pod["spec"]["containers"])
            .iter()
            .chain(items(&self.pod["spec"]["initContainers"]));
        all.find(|container| container["name"] == name).unwrap()
    }

    /// `None` for an optional key that is missing.
    fn value_from(&self, source: &Value, container: &str) -> Option<String> {
        let (kind, selector) = source.as_object().unwrap().iter().next().unwrap();
        let value = match &**kind {
            "fieldRef" if selector["fieldPath"] == "metadata.namespace" => {
                return Some("apps".into());
            }
            "fieldRef" => {
                &self.pod["metadata"]["annotations"]
                    [text(&selector["fieldPath"]).split('\'').nth(1).unwrap()]
            }
            "resourceFieldRef" => {
                let resources = &self
                    .container(selector["containerName"].as_str().unwrap_or(container))["resources"];
                return Some(
                    resources["requests"]["memory"]
                        .as_str()
                        .unwrap_or("0")
                        .into(),
                );
            }
            _ => &self.objects[text(&selector["name"])][text(&selector["key"])],
        };
        value.as_str().map(String::from)
    }

    /// The environment and the command line that a container's process gets.
    pub fn start(&self, name: &str) -> (Env, Vec<String>) {
        let container = self.container(name);
        let mut env = Env::from([("KUBERNETES_SERVICE_HOST".into(), "10.0.0.1".into())]);
        for source in items(&container["envFrom"]) {
            let object = source.get("secretRef").unwrap_or(&source["configMapRef"]);
            for (key, value) in self.objects[text(&object["name"])].as_object().unwrap() {
                env.insert(
                    format!("{}{key}", text(&source["prefix"])),
                    text(value).into(),
                );
            }
        }
        for entry in items(&container["env"]) {
            let value = match entry.get("valueFrom") {
                Some(source) => self.value_from(source, name),
                None => Some(expand(text(&entry["value"]), &env)),
            };
            env.extend(value.map(|value| (text(&entry["name"]).into(), value)));
        }
        let words = items(&container["command"])
            .iter()
            .chain(items(&container["args"]));
        let argv = words.map(|word| expand(text(word), &env)).collect();
        // The runtime adds this, and the kubelet never sees it.
        env.entry("HOSTNAME".into()).or_insert("same".into());
        (env, argv)
    }

    /// `more` is as if another webhook had given it to the fetch container alone.
    pub fn fetch(&self, name: &str, more: &[(&str, &str)]) -> Ran {
        let (env, argv) = self.start(name);
        let mut command = self.fetch_command(&argv[0], env);
        command
            .arg("--receipt")
            .arg(self.volume.work.path().join("receipt"));
        run(command.envs(more.iter().copied()).args(&argv[2..]), "")
    }

    /// The sidecar `name`, which goes on until it is dropped.
    pub fn refresh(&self, name: &str) -> Running {
        let (env, argv) = self.start(name);
        let fetch = if argv[2] == "/op-injector" {
            env!("CARGO_BIN_EXE_op-injector")
        } else {
            env!("CARGO_BIN_EXE_op-launch")
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
        command
            .env_clear()
            .envs(env)
            .args(["refresh", fetch, "--op"])
            .arg(&*OP)
            .arg("--dir")
            .arg(self.volume.path(""));
        Running::start(
            command
                .arg("--work-dir")
                .arg(self.volume.work.path())
                .arg("--volumes-dir")
                .arg(self.volume.path("..volumes")),
        )
    }

    /// One of that sidecar's rounds.
    pub fn round(&self, name: &str, containers: &str) -> Ran {
        let (env, argv) = self.start(name);
        run(
            self.fetch_command(&argv[2], env)
                .args(["--again", containers]),
            "",
        )
    }

    fn fetch_command(&self, program: &str, env: Env) -> Command {
        let mut command = if program == "/op-injector" {
            self.volume.direct_fetch(env)
        } else {
            self.volume.launch("fetch", env)
        };
        command
            .arg("--volumes-dir")
            .arg(self.volume.path("..volumes"));
        command
    }

    /// The last fetch's termination message.
    pub fn receipt(&self) -> String {
        fs::read_to_string(self.volume.work.path().join("receipt")).unwrap_or_default()
    }

    /// Gives one of the pod's own volumes a file, behind `..data`.
    pub fn put(&self, volume: &str, name: &str, content: impl AsRef<[u8]>) {
        let root = self.volume.path("..volumes/source").join(volume);
        fs::create_dir_all(root.join("..1")).unwrap();
        fs::write(root.join("..1").join(name), content).unwrap();
        symlink("..1", root.join("..data")).ok();
        symlink(format!("..data/{name}"), root.join(name)).ok();
    }

    /// A file of a rendered volume, as a container gets it.
    pub fn copy(&self, container: &str, path: &str) -> Option<Vec<u8>> {
        fs::read(
            self.volume
                .path("..volumes/copy")
                .join(container)
                .join(path),
        )
        .ok()
    }

    /// For a container in mode `isolated` whose program is `show`.
    pub fn show(&self, name: &str) -> Shown {
        Shown::parse(&self.exec(name).ok())
    }

    pub fn exec(&self, name: &str) -> Ran {
        let (env, argv) = self.start(name);
        let mut command = Command::new(env!("CARGO_BIN_EXE_op-launch"));
        command
            .env_clear()
            .envs(env)
            .args(["exec", "--dir"])
            .arg(self.volume.path(name))
            .args(&argv[2..]);
        run(&mut command, "")
    }

    pub fn file(&self, container: &str, name: &str) -> String {
        fs::read_to_string(self.volume.path(container).join(name)).unwrap()
    }
}

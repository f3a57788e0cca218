//! A model of the kubelet, which runs an injected pod's containers as processes.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::doubles::{OP, Shown};
use crate::support::in_process::NAMESPACE;
use crate::support::running::Running;
use crate::support::token_reviews::pod_token;
use crate::support::{Ran, items, names, run};
use crate::volume::Volume;

pub type Env = BTreeMap<String, String>;

pub struct Kubelet {
    pub pod: Value,
    /// The data of Secrets and `ConfigMap`s, by name.
    pub objects: BTreeMap<String, Value>,
    /// Each container's secrets volume is a folder in here, named after the container.
    pub volume: Volume,
    termination_log: NamedTempFile,
    /// The token that is projected for the gateway.
    pod_token: NamedTempFile,
}

/// Fills `$(NAME)` and turns `$$` into `$`, as the kubelet does. An unknown name stays as written.
fn expand(mut text: &str, env: &Env) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once('$') {
        expanded += before;
        let variable = after
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(')'));
        if let Some((name, rest)) = variable {
            expanded += &env.get(name).cloned().unwrap_or(format!("$({name})"));
            text = rest;
        } else {
            expanded.push('$');
            text = after.strip_prefix('$').unwrap_or(after);
        }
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
        let kubelet = Self {
            pod: pod.clone(),
            objects: objects.into_iter().collect(),
            volume,
            termination_log: NamedTempFile::new().unwrap(),
            pod_token: NamedTempFile::new().unwrap(),
        };
        kubelet.set_pod_token(&pod_token(NAMESPACE, "default", "test"));
        kubelet
    }

    pub fn set_pod_token(&self, token: &str) {
        fs::write(&self.pod_token, token).unwrap();
    }

    fn container(&self, name: &str) -> &Value {
        let mut all = items(&self.pod["spec"]["containers"])
            .iter()
            .chain(items(&self.pod["spec"]["initContainers"]));
        all.find(|container| container["name"] == name).unwrap()
    }

    /// The value of a `valueFrom`, or `None` if it names a key that is missing.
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
        // The container runtime adds `HOSTNAME`, so `$(HOSTNAME)` is never expanded.
        env.entry("HOSTNAME".into()).or_insert("same".into());
        (env, argv)
    }

    pub fn fetches(&self) -> Vec<&str> {
        let mut helpers = names(&self.pod["spec"]["initContainers"]);
        helpers.retain(|name| name.starts_with("op-fetch"));
        helpers
    }

    /// Runs the fetch `name`. `extra_env` is as if another webhook had given it to the fetch alone.
    pub fn fetch(&self, name: &str, extra_env: &[(&str, &str)]) -> Ran {
        self.fetch_with_flags(name, extra_env, &[])
    }

    /// As [`Self::fetch`], with flags that only tests give.
    pub fn fetch_with_flags(&self, name: &str, extra_env: &[(&str, &str)], flags: &[&str]) -> Ran {
        // Each start of a container gets an empty termination message.
        fs::write(&self.termination_log, "").unwrap();
        let (env, argv) = self.start(name);
        let mut command = self.fetch_command(&argv[0], env);
        command.envs(extra_env.iter().copied());
        command.arg("--receipt").arg(self.termination_log.path());
        let ran = run(command.args(&argv[2..]).args(flags), "");

        // Tests search the log for private text. The termination message reaches the pod's status,
        // so it must not hold private text that such a search would miss.
        if ran.code != Some(0) {
            let message = self.receipt();
            for private in ["PRIVATE", "s3cret", "t0ken", "TEXT-FROM-THE-SERVER"] {
                assert!(
                    ran.err.contains(private) || !message.contains(private),
                    "{message}"
                );
            }
        }
        ran
    }

    /// Starts the sidecar `name`, which runs until the result is dropped.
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
                .arg(self.volume.path("..volumes"))
                .arg("--gateway-token")
                .arg(self.pod_token.path()),
        )
    }

    /// Runs one round of the sidecar `name`, for `containers`, which are split by commas.
    pub fn round(&self, name: &str, containers: &str) -> Ran {
        run(&mut self.round_command(name, containers), "")
    }

    pub fn round_command(&self, name: &str, containers: &str) -> Command {
        let (env, argv) = self.start(name);
        let mut command = self.fetch_command(&argv[2], env);
        command.args(["--again", containers]);
        command
    }

    fn fetch_command(&self, program: &str, env: Env) -> Command {
        let mut command = if program == "/op-injector" {
            self.volume.direct_fetch(env)
        } else {
            self.volume.launch("fetch", env)
        };
        command
            .arg("--volumes-dir")
            .arg(self.volume.path("..volumes"))
            .arg("--gateway-token")
            .arg(self.pod_token.path());
        command
    }

    /// The last fetch's termination message.
    pub fn receipt(&self) -> String {
        fs::read_to_string(&self.termination_log).unwrap()
    }

    /// Puts a file in one of the pod's own volumes, behind the link `..data` as the kubelet does.
    pub fn put(&self, volume: &str, name: &str, content: impl AsRef<[u8]>) {
        let root = self.volume.path("..volumes/source").join(volume);
        fs::create_dir_all(root.join("..1")).unwrap();
        fs::write(root.join("..1").join(name), content).unwrap();
        symlink("..1", root.join("..data")).ok();
        symlink(format!("..data/{name}"), root.join(name)).ok();
    }

    /// Reads a file from a container's copy of a rendered volume.
    pub fn copy(&self, container: &str, path: &str) -> Option<Vec<u8>> {
        fs::read(
            self.volume
                .path("..volumes/copy")
                .join(container)
                .join(path),
        )
        .ok()
    }

    /// Starts a container in mode `isolated` whose program is `show`, and reads its output.
    pub fn show(&self, name: &str) -> Shown {
        Shown::parse(&self.exec(name).ok())
    }

    /// Checks that a container gets the environment and the arguments that it gets in `oracle`.
    #[track_caller]
    pub fn assert_starts_like(&self, oracle: &Self, name: &str) {
        let shown = self.show(name);
        let own = (shown.env(), shown.texts("arg"));
        assert_eq!(own, oracle.start(name), "{name} of {}", self.pod);
    }

    /// Starts a container in mode `isolated`, through its wrapper.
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

    /// Reads a file from a container's secrets volume.
    pub fn file(&self, container: &str, name: &str) -> String {
        fs::read_to_string(self.volume.path(container).join(name)).unwrap()
    }
}

//! Turns a diagnostic's location and container into a position in the input.

use op_contract::diagnostic::{Diagnostic, Location};
use op_core::pod::DOMAIN;
use op_core::pod::imports::ImportKind;
use serde_json::Value;

use crate::cli::input::{InputObject, InputPosition, NamespaceView, template_path};

/// If the input lacks the diagnostic's location, this falls back to the container, then to the
/// `inject` key, and then to the whole object.
pub fn locate(
    diagnostic: &Diagnostic,
    object: &InputObject<'_>,
    view: NamespaceView<'_>,
) -> InputPosition {
    locate_outside_pod(&diagnostic.location, object, view)
        .or_else(|| locate_in_pod(diagnostic, object))
        .unwrap_or_else(|| object.position.clone())
}

fn locate_outside_pod(
    location: &Location,
    object: &InputObject<'_>,
    view: NamespaceView<'_>,
) -> Option<InputPosition> {
    match location {
        Location::NamespaceAnnotation(key) => {
            let namespace = &view.namespace()?.position;
            Some(namespace.join(&["metadata", "annotations", key]))
        }
        Location::SecretKey { name, key } => view.position_of_key(ImportKind::Secret, name, key),
        Location::ConfigMapKey { name, key } => {
            view.position_of_key(ImportKind::ConfigMap, name, key)
        }
        Location::Field(steps) => {
            let steps: Vec<&str> = steps.iter().map(String::as_str).collect();
            Some(object.position.join(&steps))
        }
        _ => None,
    }
}

fn locate_in_pod(diagnostic: &Diagnostic, object: &InputObject<'_>) -> Option<InputPosition> {
    let Ok(Some(pod_path)) = template_path(object.value) else {
        return None;
    };
    let search = PodSearch {
        root: ManifestPart {
            value: object.value,
            position: object.position.clone(),
        },
        pod_path,
        container_name: diagnostic.container.as_deref(),
    };
    let found = search
        .location(&diagnostic.location)
        .or_else(|| search.container())
        .or_else(|| search.setting("inject"))?;
    Some(found.position)
}

/// Searches a pod, and the workload around that pod.
struct PodSearch<'a> {
    /// The pod itself, or its workload.
    root: ManifestPart<'a>,
    /// The fields that lead from the root to the pod.
    pod_path: &'a [&'a str],
    container_name: Option<&'a str>,
}

impl<'a> PodSearch<'a> {
    fn location(&self, location: &Location) -> Option<ManifestPart<'a>> {
        match location {
            Location::Key(key) => self.annotation_or_label(key),
            Location::Setting(name) => self.setting(name),
            Location::Env(name) => self
                .container_entry("env", name)
                .or_else(|| self.setting(&format!("env.{name}"))),
            Location::Mount(volume) => self.container_entry("volumeMounts", volume),
            Location::ContainerField(path) => {
                let steps: Vec<&str> = path.split('/').collect();
                self.container()?.get(&steps)
            }
            Location::Arguments => {
                let container = self.container()?;
                container
                    .get(&["args"])
                    .or_else(|| container.get(&["command"]))
            }
            Location::Whole
            | Location::NamespaceAnnotation(_)
            | Location::Field(_)
            | Location::SecretKey { .. }
            | Location::ConfigMapKey { .. } => None,
        }
    }

    /// Tries the pod's metadata first, and then the metadata of each object around the pod.
    fn annotation_or_label(&self, key: &str) -> Option<ManifestPart<'a>> {
        for depth in (0..=self.pod_path.len()).rev() {
            for field in ["annotations", "labels"] {
                let steps = [&self.pod_path[..depth], &["metadata", field, key]].concat();
                if let Some(found) = self.root.get(&steps) {
                    return Some(found);
                }
            }
        }
        None
    }

    /// A key that is scoped to the container beats the key for the whole pod.
    fn setting(&self, name: &str) -> Option<ManifestPart<'a>> {
        if let Some(container) = self.container_name
            && let Some(scoped) = self.annotation_or_label(&format!("{container}.{DOMAIN}/{name}"))
        {
            return Some(scoped);
        }
        self.annotation_or_label(&format!("{DOMAIN}/{name}"))
    }

    fn container(&self) -> Option<ManifestPart<'a>> {
        let name = self.container_name?;
        let pod = self.root.get(self.pod_path)?;
        ["containers", "initContainers"]
            .into_iter()
            .find_map(|list| pod.get(&["spec", list])?.entry_named(name))
    }

    fn container_entry(&self, list: &str, name: &str) -> Option<ManifestPart<'a>> {
        self.container()?.get(&[list])?.entry_named(name)
    }
}

struct ManifestPart<'a> {
    value: &'a Value,
    position: InputPosition,
}

impl ManifestPart<'_> {
    /// Returns `None` if the value that these fields lead to is absent or null.
    fn get(&self, fields: &[&str]) -> Option<Self> {
        let value = fields.iter().fold(self.value, |value, field| &value[field]);
        if value.is_null() {
            return None;
        }
        Some(Self {
            value,
            position: self.position.join(fields),
        })
    }

    /// The last entry of this list that has the name. In `env`, the last entry is the one in force.
    fn entry_named(&self, name: &str) -> Option<Self> {
        let entries = self.value.as_array()?;
        let index = entries.iter().rposition(|entry| entry["name"] == name)?;
        Some(Self {
            value: &entries[index],
            position: self.position.join(&[&index.to_string()]),
        })
    }
}

#[cfg(test)]
mod tests {
    use op_contract::diagnostic::{Diagnostic, Location};
    use op_core::codes::INVALID_SETTING;

    use super::locate;
    use crate::cli::input::{InputIndex, ManifestFile, objects_in};
    use crate::cli::lint::lines::LineIndex;
    use crate::cli::manifests;

    const INPUT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  annotations:
    outer: x # outer
    both: x
spec:
  template:
    metadata:
      labels:
        both: x # inner
      annotations:
        operator.1password.io/inject: app # inject
        operator.1password.io/mode: run # for the pod
        app.operator.1password.io/mode: run # scoped
        operator.1password.io/env.ADDED: x # added
    spec:
      initContainers:
      - name: init # init
        command: [x] # command
      containers:
      - name: app # app
        command: [x]
        args: [x] # args
        env:
        - name: A
        - name: A # last A
        volumeMounts:
        - name: v # mount
        lifecycle:
          preStop: {} # hook
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    a/b: x # namespace
---
apiVersion: v1
kind: Secret
metadata: {name: s}
data:
  encoded: eA== # encoded
stringData:
  plain: x # plain
";

    /// The comment on the line where a diagnostic about the Deployment is located.
    fn comment_at(container: Option<&str>, location: Location) -> &'static str {
        let files = [ManifestFile {
            name: "input".into(),
            text: INPUT.into(),
            documents: manifests::parse(INPUT).unwrap(),
        }];
        let objects = objects_in(&files);
        let index = InputIndex::of(&objects, Some("shop"));
        // These words name other places, and must have no effect.
        let words = "env \"A\" in annotation \"outer\"";
        let mut diagnostic = Diagnostic::new(INVALID_SETTING, words).at(location);
        diagnostic.container = container.map(String::from);

        let position = locate(&diagnostic, &objects[0], index.view_from(&objects[0]));
        let number = LineIndex::of(INPUT).line_of(position.document, &position.pointer);
        let line = INPUT
            .lines()
            .nth(usize::try_from(number).unwrap() - 1)
            .unwrap();
        line.split_once("# ").map_or(line, |(_, comment)| comment)
    }

    fn secret_key(name: &str, key: &str) -> Location {
        Location::SecretKey {
            name: name.into(),
            key: key.into(),
        }
    }

    #[test]
    fn each_location_is_found_on_its_line() {
        let field = ["spec", "template", "spec", "containers", "0", "args"].map(String::from);
        for (container, location, expected) in [
            ("app", Location::Key("outer".into()), "outer"),
            ("app", Location::Key("both".into()), "inner"),
            ("app", Location::Setting("mode".into()), "scoped"),
            ("init", Location::Setting("mode".into()), "for the pod"),
            ("app", Location::Env("A".into()), "last A"),
            ("app", Location::Env("ADDED".into()), "added"),
            ("app", Location::Mount("v".into()), "mount"),
            ("app", Location::ContainerField("lifecycle/preStop"), "hook"),
            ("app", Location::Arguments, "args"),
            ("init", Location::Arguments, "command"),
            ("init", Location::Field(field.into()), "args"),
            (
                "app",
                Location::NamespaceAnnotation("a/b".into()),
                "namespace",
            ),
            ("app", secret_key("s", "encoded"), "encoded"),
            ("app", secret_key("s", "plain"), "plain"),
        ] {
            assert_eq!(comment_at(Some(container), location), expected);
        }
    }

    #[test]
    fn a_missing_location_falls_back_to_the_container_and_then_to_inject() {
        for location in [
            Location::Whole,
            Location::Env("ABSENT".into()),
            secret_key("absent", "key"),
        ] {
            assert_eq!(comment_at(Some("app"), location.clone()), "app");
            assert_eq!(comment_at(Some("init"), location.clone()), "init");
            assert_eq!(comment_at(None, location), "inject");
        }
    }
}

//! Pods that grow in one list or text each. The tests send the largest of each, and the benchmark
//! also a tenth of that. A new setting, or a new field that the injector reads, gets a row here.

use serde_json::{Value, json};

use super::{key, pod, review};

pub struct Shape {
    pub name: &'static str,
    /// Roughly the largest size that the limits let through.
    pub largest: usize,
    grow: fn(&mut Value, usize),
}

impl Shape {
    pub fn pod(&self, mode: &str, size: usize) -> Value {
        let settings = format!("inject: '*', service-account-secret: op, mode: {mode}");
        let mut pod = pod(
            &settings,
            "containers: [{name: app, command: [x], env: [{name: A, value: 'op://v/i/f'}]}]",
        );
        (self.grow)(&mut pod, size);
        pod
    }
}

fn app(pod: &mut Value) -> &mut Value {
    &mut pod["spec"]["containers"][0]
}

fn set(pod: &mut Value, setting: &str, value: impl Into<Value>) {
    pod["metadata"]["annotations"][key(setting)] = value.into();
}

fn env(pod: &mut Value, count: usize, entry: impl Fn(usize) -> (String, String)) {
    let entries = (0..count)
        .map(entry)
        .map(|(name, value)| json!({"name": name, "value": value}));
    app(pod)["env"].as_array_mut().unwrap().extend(entries);
}

fn value(pod: &mut Value, text: &str) {
    env(pod, 1, |_| ("B".into(), text.into()));
}

fn containers(pod: &mut Value, list: &str, count: usize) {
    let amounts = json!({"cpu": "1", "memory": "64Mi"});
    let container = |index| json!({"name": format!("c{index}"), "command": ["x"], "resources": {"limits": amounts}});
    app(pod)["resources"] = json!({"limits": amounts});
    pod["spec"][list] = (0..count).map(container).collect();
}

fn in_template(pod: &mut Value, text: &str) {
    set(pod, "mode", "isolated");
    set(pod, "template.t", text);
}

const fn shape(name: &'static str, largest: usize, grow: fn(&mut Value, usize)) -> Shape {
    Shape {
        name,
        largest,
        grow,
    }
}

pub const SHAPES: &[Shape] = &[
    shape("containers", 1000, |pod, count| {
        containers(pod, "containers", count);
    }),
    shape("init containers", 990, |pod, count| {
        containers(pod, "initContainers", count);
    }),
    shape("containers with their own version", 1000, |pod, count| {
        containers(pod, "containers", count);
        (0..count).for_each(|index| set(pod, &format!("c{index}:version"), format!("2.{index}")));
    }),
    shape(
        "containers that read Connect directly",
        1000,
        |pod, count| {
            containers(pod, "containers", count);
            for (setting, value) in [
                ("mode", "isolated"),
                ("resolver", "connect"),
                ("connect-secret", "c"),
            ] {
                set(pod, setting, value);
            }
        },
    ),
    shape(
        "containers, and long keys scoped to missing ones",
        1000,
        |pod, count| {
            let name = |index: usize| format!("{index:x>63}");
            pod["spec"]["containers"] = (0..count)
                .map(|index| json!({"name": name(index), "command": ["x"]}))
                .collect();
            set(pod, "inject", name(0));
            (0..count)
                .for_each(|index| set(pod, &format!("{}:env.{index:A>100}", "y".repeat(63)), "x"));
        },
    ),
    shape("names in inject and exclude", 15_000, |pod, count| {
        let names = (0..count)
            .map(|index| format!("c{index}"))
            .collect::<Vec<_>>()
            .join(",");
        set(pod, "inject", format!("app,{names}"));
        set(pod, "exclude", names);
    }),
    shape("env settings", 6000, |pod, count| {
        (0..count).for_each(|index| set(pod, &format!("env.V{index}"), "x"));
    }),
    shape("unknown settings", 20_000, |pod, count| {
        (0..count).for_each(|index| set(pod, &format!("x{index}"), "x"));
    }),
    shape("files and templates", 8000, |pod, count| {
        set(pod, "mode", "isolated");
        for index in 0..count {
            set(pod, &format!("file.f{index}"), "op://v/i/f");
            set(pod, &format!("template.t{index}"), "x");
        }
    }),
    shape(
        "references beside the most literal patterns",
        4000,
        |pod, count| {
            set(
                pod,
                "literal",
                vec![format!("*{}B*", "A".repeat(50)); 8].join(","),
            );
            env(pod, count, |index| {
                (format!("{index:A>100}"), "op://v/i/f".into())
            });
        },
    ),
    shape("fileKeyRefs and their writers", 990, |pod, count| {
        containers(pod, "initContainers", count);
        for container in pod["spec"]["initContainers"].as_array_mut().unwrap() {
            container["volumeMounts"] = json!([{"name": "v", "mountPath": "/v"}]);
            container["env"] =
                json!([{"name": "F", "valueFrom": {"fileKeyRef": {"volumeName": "v"}}}]);
        }
    }),
    shape(
        "a container's name, and its mounts of secrets",
        20_000,
        |pod, count| {
            let mounts = vec![json!({"name": "op-secrets-x", "mountPath": "/x"}); count];
            pod["spec"]["initContainers"] =
                json!([{"name": "n".repeat(20 * count), "volumeMounts": mounts}]);
            set(pod, "inject", "app");
        },
    ),
    shape("containers, and supplemental groups", 1000, |pod, count| {
        containers(pod, "containers", count);
        for container in pod["spec"]["containers"].as_array_mut().unwrap() {
            container["securityContext"] = json!({"runAsUser": 5, "runAsGroup": 1});
        }
        let groups: Vec<usize> = (10..100 * count).collect();
        pod["spec"]["securityContext"] = json!({"runAsGroup": 2, "supplementalGroups": groups});
        set(pod, "mode", "isolated");
        set(pod, "file-mode", "0440");
    }),
    shape("env files", 30_000, |pod, count| {
        set(pod, "mode", "run");
        set(pod, "env-file", "f,".repeat(count));
    }),
    shape("words in the command setting", 30_000, |pod, count| {
        app(pod)["command"] = Value::Null;
        set(pod, "command", json!(vec!["x"; count]).to_string());
    }),
    shape("references", 12_000, |pod, count| {
        env(pod, count, |index| {
            (format!("V{index}"), "op://v/i/f".into())
        });
    }),
    shape("a chain of $(VAR)", 4000, |pod, count| {
        env(pod, count, |index| {
            (format!("V{}", index + 1), format!("$(V{index})$(A)"))
        });
    }),
    shape("one variable, redefined from itself", 1500, |pod, count| {
        env(pod, count, |_| ("A".into(), "x$(A)".into()));
    }),
    shape("tokens", 10_000, |pod, count| {
        env(pod, count, |index| {
            ("OP_CONNECT_TOKEN".into(), format!("$(T{index})"))
        });
    }),
    shape("envFrom", 8000, |pod, count| {
        app(pod)["envFrom"] = (0..count)
            .map(|index| json!({"prefix": format!("{index}!"), "secretRef": {"name": "s"}}))
            .collect();
        value(pod, &"$(X)".repeat(count));
    }),
    shape("arguments", 100_000, |pod, count| {
        app(pod)["args"] = vec!["/op/bin/op"; count].into();
    }),
    shape("arguments with $(VAR)", 6000, |pod, count| {
        app(pod)["args"] = vec!["$(A)"; count].into();
    }),
    shape("words in a probe", 100_000, |pod, count| {
        app(pod)["livenessProbe"] = json!({"exec": {"command": vec!["$B ${C}"; count]}});
    }),
    shape("volumes and their mounts", 15_000, |pod, count| {
        pod["spec"]["volumes"] = (0..count)
            .map(|index| json!({"name": format!("v{index}"), "secret": {}}))
            .collect();
        let mount =
            |index| json!({"name": format!("v{index}"), "mountPath": format!("/op/{index}")});
        app(pod)["volumeMounts"] = (0..count).map(mount).collect();
    }),
    shape(
        "rendered volumes, and mounts inside each other",
        1500,
        |pod, count| {
            let names: Vec<String> = (0..count).map(|index| format!("v{index}")).collect();
            pod["spec"]["volumes"] = names
                .iter()
                .map(|name| json!({"name": name, "secret": {"defaultMode": 256}}))
                .collect();
            let mount = |(index, name)| json!({"name": name, "mountPath": format!("/m/{}/{}", index / 2, "in".repeat(index % 2))});
            app(pod)["volumeMounts"] = names.iter().enumerate().map(mount).collect();
            set(pod, "mode", "isolated");
            set(pod, "render-volumes", names.join(","));
        },
    ),
    shape(
        "containers that share a volume of many items",
        1000,
        |pod, count| {
            containers(pod, "containers", count);
            for container in pod["spec"]["containers"].as_array_mut().unwrap() {
                container["volumeMounts"] = json!([{"name": "v", "mountPath": "/v"}]);
            }
            pod["spec"]["volumes"] =
                json!([{"name": "v", "secret": {"items": vec![json!({"mode": 256}); 10 * count]}}]);
            set(pod, "mode", "isolated");
        },
    ),
    shape(
        "volumes, and misspelt names of them",
        10_000,
        |pod, count| {
            pod["spec"]["volumes"] = (0..count)
                .map(|index| json!({"name": format!("v{index}"), "secret": {}}))
                .collect();
            set(pod, "mode", "isolated");
            set(
                pod,
                "render-volumes",
                (0..count)
                    .map(|index| format!("w{index}"))
                    .collect::<Vec<_>>()
                    .join(","),
            );
        },
    ),
    shape("whole items", 5000, |pod, count| {
        set(pod, "mode", "isolated");
        for setting in ["env-from-item", "files-from-item"] {
            set(pod, setting, "op://v/i?prefix=P_,".repeat(count));
        }
    }),
    shape("refreshed containers", 500, |pod, count| {
        containers(pod, "containers", count);
        for (setting, text) in [
            ("mode", "isolated"),
            ("file.f", "op://v/i/f"),
            ("refresh", "1h"),
            ("refresh-signal", "HUP"),
        ] {
            set(pod, setting, text);
        }
    }),
    shape("filters", 30_000, |pod, count| {
        value(pod, &"{{op://v/i/f|url}} ".repeat(count));
    }),
    shape("repeats of our mount", 30_000, |pod, count| {
        app(pod)["volumeMounts"] =
            vec![json!({"name": "op-bin", "mountPath": "/op/bin/"}); count].into();
    }),
    shape("steps in a mount's path", 200_000, |pod, count| {
        app(pod)["volumeMounts"] = json!([{"name": "v", "mountPath": "/op/..".repeat(count)}]);
    }),
    shape("pull secrets", 50_000, |pod, count| {
        pod["spec"]["imagePullSecrets"] = vec![json!({"name": "s"}); count].into();
    }),
    shape("references that share one }}", 40_000, |pod, count| {
        value(pod, &("{{op://v/i/f?a=".repeat(count) + "}}"));
    }),
    shape("references in braces", 40_000, |pod, count| {
        value(pod, &"{{op://v/i/f}} ".repeat(count));
    }),
    shape("bare references", 50_000, |pod, count| {
        value(pod, &" op://v/i/f".repeat(count));
    }),
    shape("parts of one reference", 200_000, |pod, count| {
        value(pod, &format!("op://{}", "$a/".repeat(count)));
    }),
    shape("braces and spaces", 150_000, |pod, count| {
        value(pod, &("{{  ".repeat(count) + "op://v/i/f}}"));
    }),
    shape("unclosed $(", 300_000, |pod, count| {
        value(pod, &"$(".repeat(count));
    }),
    shape("references in a template", 8000, |pod, count| {
        in_template(pod, &"{{op://v/i/f}} ".repeat(count));
    }),
    shape("quoted text in a template", 15_000, |pod, count| {
        in_template(pod, &"{{\"o\"}}".repeat(count));
    }),
    shape("unclosed variables in a template", 15_000, |pod, count| {
        in_template(pod, &" op://${".repeat(count));
    }),
];

/// A review of 42 KB, whose answer has 1.9 MB.
pub fn amplifying() -> String {
    let mut asked = pod("inject: '*'", "{}");
    asked["spec"]["containers"] = (0..35)
        .map(|index| json!({"name": format!("c{index}"), "command": ["x"]}))
        .collect();
    set(&mut asked, "env.A", "x".repeat(40_000));
    review(&asked).to_string()
}

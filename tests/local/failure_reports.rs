//! What `check` and `verify` report about a container that has failed. A mock API server stands in
//! for the cluster, so that a pod of any release can fail in any way.

use std::sync::Mutex;

use op_contract::diagnostic::{Code, Diagnostic};
use op_contract::failure_codes as codes;
use op_contract::log_record::LogRecord;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::in_process::TestInjector;
use crate::support::mock::{Mock, Reply, Request};
use crate::support::{assert_mentions, injector, items, key, pod, run, yaml};

const FETCH: &str = "op-fetch-app";
const PODS: &str = "/api/v1/namespaces/shop/pods";
const SERVICE_ACCOUNT: &str = "--service-account-secret=op";
const CONNECT: &str = "--resolver=connect --connect-secret=op --connect-host=http://localhost";
const ONE_APP: &str = "containers: [{name: app, command: [/app]}]";
const WITH_SERVICE_ACCOUNT: &str = "inject: app, mode: isolated, service-account-secret: op";

/// How one container behaves in each pod of one mode. Every other container succeeds.
struct Script {
    mode: &'static str,
    container: &'static str,
    state: Value,
    log: String,
}

impl Script {
    /// The termination message has the log, and then any record.
    fn failed_fetch(log: &str, failure: Option<Diagnostic>) -> Self {
        let record = failure.map(record).unwrap_or_default();
        Self {
            mode: "isolated",
            container: FETCH,
            state: json!({"terminated": {"exitCode": 1, "message": format!("{log}\n{record}")}}),
            log: format!("{log}\n"),
        }
    }

    fn failed_app(mode: &'static str, log: &str) -> Self {
        Self {
            mode,
            container: "app",
            state: json!({"terminated": {"exitCode": 1}}),
            log: format!("{log}\n"),
        }
    }

    fn applies_to(&self, pod: &Value) -> bool {
        pod["metadata"]["annotations"][key("mode")] == self.mode
    }

    fn status_of(&self, pod: &Value) -> Value {
        if !self.applies_to(pod) {
            let app = json!({"name": "app", "state": {"terminated": {"exitCode": 0}}});
            return json!({"containerStatuses": [app]});
        }
        let list = if self.container == "app" {
            "containerStatuses"
        } else {
            "initContainerStatuses"
        };
        json!({list: [{"name": self.container, "state": self.state}]})
    }
}

fn record(failure: Diagnostic) -> String {
    LogRecord::Failure(failure).encode()
}

/// The cluster has one pod, which is named `web`. A new pod takes its place.
struct MockCluster {
    script: Script,
    pod: Mutex<Value>,
}

impl MockCluster {
    fn answer(&self, request: &Request) -> Reply {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let mut pod = self.pod.lock().unwrap();
        let body = match path {
            "/version" => json!({}),
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews" => {
                json!({"spec": {}, "status": {"allowed": true}})
            }
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations" => {
                let webhook = json!({
                    "name": "inject.op-injector.internal",
                    "clientConfig": {"service": {"namespace": "op", "name": "op"}},
                });
                let configuration = json!({"metadata": {"name": "op"}, "webhooks": [webhook]});
                json!({"metadata": {}, "items": [configuration]})
            }
            "/api/v1/namespaces/shop/secrets/op" => {
                // The token is "t0ken", with a line break.
                json!({"metadata": {}, "data": {"token": "dDBrZW4K"}})
            }
            PODS if query.contains("dryRun") => {
                admit(&serde_json::from_str(&request.body).unwrap())
            }
            PODS => {
                *pod = admit(&serde_json::from_str(&request.body).unwrap());
                pod.clone()
            }
            "/api/v1/namespaces/shop/pods/web" => {
                pod["status"] = self.script.status_of(&pod);
                pod.clone()
            }
            "/api/v1/namespaces/shop/pods/web/log" => {
                let container = format!("container={}", self.script.container);
                let is_scripted =
                    self.script.applies_to(&pod) && query.split('&').any(|part| part == container);
                return Reply::ok(if is_scripted { &*self.script.log } else { "" });
            }
            _ => {
                let status = json!({"kind": "Status", "reason": "NotFound", "code": 404});
                return Reply(404, Vec::new(), status.to_string().into());
            }
        };
        Reply::ok(body.to_string())
    }
}

fn admit(pod: &Value) -> Value {
    let mut admitted = TestInjector::new(&[]).inject(pod);
    admitted["metadata"]["name"] = "web".into();
    admitted
}

/// Runs a command, and returns the rows of its report.
fn report(arguments: &str, script: Script, pod: Value) -> Vec<Value> {
    let cluster = MockCluster {
        script,
        pod: Mutex::new(pod),
    };
    let server = Mock::start("127.0.0.1", None, move |request| cluster.answer(request));
    let kubeconfig = NamedTempFile::new().unwrap();
    let config = json!({
        "current-context": "mock",
        "contexts": [{"name": "mock", "context": {"cluster": "mock", "namespace": "shop"}}],
        "clusters": [{"name": "mock", "cluster": {"server": format!("http://{}", server.host)}}],
    });
    std::fs::write(&kubeconfig, config.to_string()).unwrap();

    let mut command = injector();
    command
        .args(arguments.split(' '))
        .args(["-o", "json", "--kubeconfig"])
        .arg(kubeconfig.path());
    let ran = run(&mut command, "");
    for hidden in ["op-injector record", "t0ken", "PRIVATE"] {
        assert!(!ran.out.contains(hidden), "{}", ran.out);
    }
    let rows = items(&yaml(&ran.out)["checks"]).to_vec();
    assert!(!rows.is_empty(), "{}", ran.err);
    rows
}

/// The code and the message of the one fault that `check` finds in the pod's containers.
#[track_caller]
fn check(settings: &str, script: Script) -> (Value, Value) {
    check_pod(admit(&pod(settings, ONE_APP)), script)
}

#[track_caller]
fn check_pod(pod: Value, script: Script) -> (Value, Value) {
    let mut rows = report("check web", script, pod);
    rows.retain(|row| row["check"] == "container" && row["status"] == "fault");
    let [fault] = &rows[..] else {
        panic!("{rows:#?}")
    };
    (fault["code"].clone(), fault["message"].clone())
}

/// The first row of `verify` that has a code, and the row after it.
fn verify(flags: &str, script: Script) -> (Value, Value) {
    let rows = report(
        &format!("verify --reference=op://v/i/f {flags}"),
        script,
        Value::Null,
    );
    let index = rows.iter().position(|row| !row["code"].is_null()).unwrap();
    (rows[index].clone(), rows[index + 1].clone())
}

#[test]
fn check_shows_a_fetch_s_message_with_the_code_of_its_record_or_of_its_older_words() {
    let older = "op-launch: cannot fetch variable A: the vault has no such item; check its name";
    let later = Diagnostic::new(Code::new("of-a-later-release"), "other words");
    let new_pod = admit(&pod(WITH_SERVICE_ACCOUNT, ONE_APP));
    let recorded_fields = r#"\"podFormat\":2,\"backend\":\"op\","#;
    let pod_of_0_2_0 = yaml(&new_pod.to_string().replace(recorded_fields, ""));
    for (pod, message, failure, code) in [
        (&pod_of_0_2_0, older, None, "no-such-item"),
        (&new_pod, older, Some(later), "of-a-later-release"),
        // The kubelet has cut the record off, and a current message is never taken apart.
        (&new_pod, older, None, "container-failed"),
        (&new_pod, "killed", None, "container-failed"),
    ] {
        let (found_code, found_message) =
            check_pod(pod.clone(), Script::failed_fetch(message, failure));
        assert_eq!(found_code, code);
        assert_eq!(
            found_message,
            format!("init container \"{FETCH}\" fails: {message}")
        );
    }
}

#[test]
fn check_shows_why_op_launch_did_not_start_the_app() {
    let failure = Diagnostic::new(codes::LAUNCH_FAILED, "cannot run /app").with_remedy("mend it");
    for log in [
        format!("PRIVATE\n{}\nreworded", record(failure)),
        "PRIVATE\nop-launch: cannot run /app; mend it".to_owned(),
    ] {
        let (code, message) = check(WITH_SERVICE_ACCOUNT, Script::failed_app("isolated", &log));
        assert_eq!(code, "launch-failed");
        assert_eq!(
            message,
            "\"app\" fails: cannot run /app; mend it; see `kubectl logs -n shop web -c app`"
        );
    }
}

#[test]
fn check_shows_why_the_sidecar_cannot_refresh() {
    let message = "error: cannot fetch secrets: Connect refuses the token; renew it";
    let failure = record(Diagnostic::new(codes::TOKEN_REFUSED, "other words"));
    for log in [
        format!(
            "{failure}\n{message}\nreworded\n{}\n",
            LogRecord::RefreshFailing.encode()
        ),
        format!("{message}\nop-refresh: the files stay as they are for app\n"),
    ] {
        let script = Script {
            mode: "isolated",
            container: "op-refresh",
            state: json!({"running": {}}),
            log,
        };
        let settings = format!("{WITH_SERVICE_ACCOUNT}, file.f: op://v/i/f, refresh: 1h");
        let (code, found_message) = check(&settings, script);
        assert_eq!(code, "token-refused");
        assert_eq!(
            found_message,
            format!("\"op-refresh\" cannot refresh: {message}")
        );
    }
}

#[test]
fn verify_reports_a_failure_of_op_alike_from_a_record_and_from_older_words() {
    let failure = Diagnostic::new(codes::NO_SUCH_ITEM, "the vault has no such item")
        .with_remedy("check its name")
        .with_detail("no item i");
    let older = "op-launch: cannot fetch variable A: the vault has no such item; check its name. \
        op said: no item i";
    for script in [
        Script::failed_fetch("reworded", Some(failure)),
        Script::failed_fetch(older, None),
    ] {
        let (row, next) = verify(SERVICE_ACCOUNT, script);
        let expected = json!({
            "check": "isolated",
            "uid": "default",
            "status": "fault",
            "message": "the vault has no such item",
            "remedy": "check its name",
            "detail": "op said: no item i",
            "code": "no-such-item",
        });
        assert_eq!(row, expected);
        assert_eq!(next["message"], "the reference cannot be read");
    }
}

#[test]
fn verify_reports_a_failure_of_connect_alike_from_a_record_and_from_older_words() {
    let detail = "The reference is op://v/i/f; did you mean \"j\"?";
    let failure = Diagnostic::new(codes::NO_SUCH_ITEM, "the vault has no such item")
        .with_remedy("check its name")
        .with_detail(detail);
    let older = format!(
        "error: cannot fetch variable A: the vault has no such item; check its name. {detail}"
    );
    for script in [
        Script::failed_fetch("reworded", Some(failure)),
        Script::failed_fetch(&older, None),
    ] {
        let (row, next) = verify(CONNECT, script);
        assert_eq!(row["code"], "no-such-item");
        assert_eq!(row["message"], "the vault has no such item");
        assert_eq!(row["remedy"], format!("check its name. {detail}"));
        assert_eq!(next["message"], "an earlier fetch failed");
    }
}

#[test]
fn verify_passes_on_a_code_that_it_does_not_know() {
    let failure = Diagnostic::new(Code::new("of-a-later-release"), "other words");
    for flags in [SERVICE_ACCOUNT, CONNECT] {
        let (row, _) = verify(
            flags,
            Script::failed_fetch("new words", Some(failure.clone())),
        );
        assert_eq!(row["status"], "fault");
        assert_eq!(row["code"], "of-a-later-release");
        assert_eq!(row["detail"], "new words");
    }
}

#[test]
fn verify_skips_an_item_that_has_no_fields() {
    let failure = record(Diagnostic::new(codes::ITEM_HAS_NO_FIELDS, "no fields"));
    for log in [
        &format!("{failure}\nreworded"),
        "op-launch: the item has no field with a value",
    ] {
        let (row, _) = verify(SERVICE_ACCOUNT, Script::failed_app("isolated", log));
        assert_eq!(row["status"], "skipped");
        assert_eq!(row["code"], "item-has-no-fields");
    }
}

#[test]
fn verify_redacts_the_words_of_op_in_mode_run_and_points_out_a_line_break() {
    let log = "[ERROR] 2026/01/02 03:04:05 (401) Unauthorized: t0ken";
    let (row, _) = verify(SERVICE_ACCOUNT, Script::failed_app("run", log));
    assert_eq!(row["code"], "token-refused");
    assert_eq!(
        row["detail"],
        "op said: (401) Unauthorized: <OP_SERVICE_ACCOUNT_TOKEN>"
    );
    assert_mentions(row["remedy"].as_str().unwrap(), &["has a line break"]);
}

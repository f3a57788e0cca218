//! The `TokenReview`s of a stand-in for the API server, with the texts of the real one.
//!
//! A token is not signed here. It is a kind, a namespace, a service account and a pod, with dots
//! between them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::certificates::Ca;
use super::mock::{Mock, Reply, Request};

/// The audience of a gateway that has the default name and runs in the namespace `system`.
pub const AUDIENCE: &str = "op-injector-gateway.system.svc";

/// The token that the kubelet gives a pod's fetch.
pub fn pod_token(namespace: &str, service_account: &str, pod: &str) -> String {
    format!("valid.{namespace}.{service_account}.{pod}")
}

pub fn kubeconfig(api_server: &Mock) -> String {
    // The client wants a CA even for plain HTTP, and would otherwise load this machine's.
    let ca = BASE64_STANDARD.encode(Ca::new("unused").pem());
    let cluster =
        json!({"server": format!("http://{}", api_server.host), "certificate-authority-data": ca});
    let context = json!({"cluster": "test", "namespace": "system"});
    json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": context}],
        "clusters": [{"name": "test", "cluster": cluster}],
    })
    .to_string()
}

pub fn answer(request: &Request) -> Reply {
    let mut review: Value = serde_json::from_str(&request.body).unwrap();
    let spec = &review["spec"];
    if spec["token"] == "api-server-fails" {
        return Reply::status(500);
    }
    review["status"] = status(spec["token"].as_str().unwrap(), &spec["audiences"]);
    Reply(201, Vec::new(), review.to_string().into())
}

fn status(token: &str, audiences: &Value) -> Value {
    let refused =
        |error: &str| json!({"user": {}, "error": format!("[invalid bearer token, {error}]")});
    let [kind, namespace, account, pod] = token.split('.').collect::<Vec<_>>()[..] else {
        return refused("square/go-jose: compact JWS format must have three parts");
    };
    // Without an audience, the real server checks the token for its own.
    let is_for_us = (kind == "for-api-server") != (*audiences == json!([AUDIENCE]));
    let mut extra = json!({
        "authentication.kubernetes.io/pod-name": [pod],
        "authentication.kubernetes.io/pod-uid": [format!("uid-of-{pod}")],
        "authentication.kubernetes.io/node-name": ["node-1"],
    });
    match kind {
        _ if !is_for_us => return refused("token audiences is invalid for the target audiences"),
        "expired" => return refused("service account token has expired"),
        "of-deleted-pod" => return refused(&format!("pods \"{pod}\" not found")),
        "of-no-pod" => extra = json!({}),
        _ => {}
    }
    let username = format!("system:serviceaccount:{namespace}:{account}");
    json!({"authenticated": true, "audiences": audiences, "user": {"username": username, "extra": extra}})
}

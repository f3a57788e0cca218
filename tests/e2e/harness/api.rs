//! The API server's REST interface, as its administrator.

use std::sync::LazyLock;

use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::{NODE, path_from};
use crate::support::server::client_trusting;

pub const MUTATING: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";

static CONNECTION: LazyLock<(Client, String)> = LazyLock::new(|| {
    let read = |name: &str| std::fs::read_to_string(path_from("CLUSTER_STATE").join(name)).unwrap();
    (
        client_trusting(&read("ca.crt")).build().unwrap(),
        read("tokens.csv").split(',').next().unwrap().into(),
    )
});

/// The reply's text, or the message of a refusal.
pub fn call(method: Method, path: &str, body: Option<&Value>) -> Result<String, String> {
    send(request(method, path, body))
}

/// Unlike kubectl, it needs no right to read the object.
pub fn try_patch_as(user: &str, path: &str, change: &Value) -> Result<String, String> {
    send(
        request(Method::PATCH, &format!("{path}?dryRun=All"), Some(change))
            .header("impersonate-user", user),
    )
}

fn request(method: Method, path: &str, body: Option<&Value>) -> RequestBuilder {
    let (client, token) = &*CONNECTION;
    let content_type = if method == Method::PATCH {
        "application/strategic-merge-patch+json"
    } else {
        "application/json"
    };
    let mut request = client
        .request(method, format!("https://{NODE}:6443{path}"))
        .bearer_auth(token);
    if let Some(body) = body {
        request = request
            .header("content-type", content_type)
            .body(body.to_string());
    }
    request
}

fn send(request: RequestBuilder) -> Result<String, String> {
    let response = request.send().unwrap();
    let (is_success, text) = (response.status().is_success(), response.text().unwrap());
    if is_success {
        Ok(text)
    } else {
        Err(serde_json::from_str::<Value>(&text)
            .ok()
            .and_then(|status| Some(status["message"].as_str()?.into()))
            .unwrap_or(text))
    }
}

pub fn text(path: &str) -> Result<String, String> {
    call(Method::GET, path, None)
}

/// Null if there is no such object.
pub fn get(path: &str) -> Value {
    text(path).map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

pub fn post(path: &str, object: &Value) -> Result<Value, String> {
    call(Method::POST, path, Some(object)).map(|text| serde_json::from_str(&text).unwrap())
}

#[track_caller]
pub fn patch(path: &str, change: &Value) {
    call(Method::PATCH, path, Some(change)).unwrap();
}

#[track_caller]
pub fn delete(path: &str) {
    call(Method::DELETE, path, None).unwrap();
}

//! Reads a container's tokens with the user's own rights. `check` and `verify` look for white space
//! around a token, which is a common mistake, and `verify` keeps the tokens out of its report.

use k8s_openapi::api::core::v1::{EnvVar, Secret, SecretKeySelector};
use kube::Api;
use op_contract::credentials::is_token;
use op_contract::diagnostic::Diagnostic;
use op_core::codes::BAD_TOKEN_SECRET;

/// This type has no `Debug`, so that a token cannot be printed by accident.
pub struct StoredToken {
    /// The name of the variable that gets the token.
    variable: String,
    /// Where the token is kept, such as `key "token" of Secret "op"`.
    pub source: String,
    /// This is `None` if the token could not be read.
    value: Option<String>,
}

pub async fn read(secrets: &Api<Secret>, env: &[EnvVar]) -> Vec<StoredToken> {
    let mut tokens = Vec::new();
    for entry in env.iter().filter(|entry| is_token(&entry.name)) {
        let selector = entry
            .value_from
            .as_ref()
            .and_then(|source| source.secret_key_ref.as_ref());
        tokens.push(match selector {
            Some(selector) => StoredToken {
                variable: entry.name.clone(),
                source: format!("key \"{}\" of Secret \"{}\"", selector.key, selector.name),
                value: read_secret_key(secrets, selector).await,
            },
            None => StoredToken {
                variable: entry.name.clone(),
                source: format!("env {}", entry.name),
                value: entry.value.clone(),
            },
        });
    }
    tokens
}

async fn read_secret_key(secrets: &Api<Secret>, selector: &SecretKeySelector) -> Option<String> {
    let secret = secrets.get(&selector.name).await.ok()?;
    let bytes = secret.data?.remove(&selector.key)?;
    Some(String::from_utf8_lossy(&bytes.0).into_owned())
}

impl StoredToken {
    /// In mode `run`, `op` gets the token exactly as it is stored. If the token could not be read,
    /// a line break is suggested only when the container `has_failed`.
    pub fn check_white_space(&self, has_failed: bool) -> Option<Diagnostic> {
        let source = &self.source;
        let cause = match &self.value {
            Some(value) if value.trim() != value => {
                format!("{source} has a line break or a space around the token")
            }
            None if has_failed => format!("check whether {source} ends in a line break"),
            _ => return None,
        };
        let remedy =
            "mode run passes that on to op, so store the token without it, or use mode isolated";
        Some(Diagnostic::new(BAD_TOKEN_SECRET, cause).with_remedy(remedy))
    }

    /// Replaces the token in `text` by its variable's name. Returns `None` if the token could not
    /// be read, because it may then be anywhere in `text`.
    pub fn redact(&self, text: &str) -> Option<String> {
        let placeholder = format!("<{}>", self.variable);
        let mut redacted = text.to_owned();
        for part in self.value.as_ref()?.split_whitespace() {
            redacted = redacted.replace(part, &placeholder);
        }
        Some(redacted)
    }
}

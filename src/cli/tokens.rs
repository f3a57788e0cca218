//! Reads a container's tokens with the user's own rights, to find a common mistake and to keep them out of reports.

use k8s_openapi::api::core::v1::{EnvVar, Secret};
use kube::Api;
use op_contract::credentials::is_token;

pub struct Token {
    variable: String,
    /// Where it is kept, in words.
    pub source: String,
    /// `None` if it could not be read.
    value: Option<String>,
}

pub async fn read(secrets: &Api<Secret>, env: &[EnvVar]) -> Vec<Token> {
    let mut tokens = Vec::new();
    for entry in env.iter().filter(|entry| is_token(&entry.name)) {
        let (source, value) = match entry
            .value_from
            .as_ref()
            .and_then(|source| source.secret_key_ref.as_ref())
        {
            Some(selector) => {
                let secret = secrets.get(&selector.name).await.ok();
                let bytes = secret.and_then(|secret| secret.data?.remove(&selector.key));
                let source = format!("key \"{}\" of Secret \"{}\"", selector.key, selector.name);
                (
                    source,
                    bytes.map(|bytes| String::from_utf8_lossy(&bytes.0).into_owned()),
                )
            }
            None => (format!("env {}", entry.name), entry.value.clone()),
        };
        tokens.push(Token {
            variable: entry.name.clone(),
            source,
            value,
        });
    }
    tokens
}

impl Token {
    /// For mode `run`, where `op` gets the token as it is stored. One that could not be read is only a suspect.
    pub fn line_break_hint(&self, has_failed: bool) -> Option<String> {
        let remedy =
            "mode run passes that on to op, so store the token without it, or use mode isolated";
        match &self.value {
            Some(value) if value.trim() != value => Some(format!(
                "{} has a line break or a space around the token; {remedy}",
                self.source
            )),
            None if has_failed => Some(format!(
                "check whether {} ends in a line break; {remedy}",
                self.source
            )),
            _ => None,
        }
    }

    /// `None` if the token is not known, as it may then be anywhere in `text`.
    pub fn redact(&self, text: &str) -> Option<String> {
        let words = self.value.as_ref()?.split_whitespace();
        Some(words.fold(text.to_owned(), |text, word| {
            text.replace(word, &format!("<{}>", self.variable))
        }))
    }
}

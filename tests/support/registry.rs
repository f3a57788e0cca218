//! The contents of a registry, for a [`Mock`](super::mock::Mock) to serve.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::doubles::hex;
use super::mock::{Reply, Request};

/// Documents by tag or digest. Every repository has them all.
#[derive(Clone, Default)]
pub struct Store(Arc<Mutex<HashMap<String, String>>>);

pub fn digest_of(document: &str) -> String {
    format!(
        "sha256:{}",
        hex(digest(&SHA256, document.as_bytes()).as_ref())
    )
}

impl Store {
    pub fn put(&self, name: &str, document: &Value) {
        self.0
            .lock()
            .unwrap()
            .insert(name.into(), document.to_string());
    }

    pub fn add(&self, document: &Value) -> String {
        let digest = digest_of(&document.to_string());
        self.put(&digest, document);
        digest
    }

    /// The manifest of an image with this `config` section.
    pub fn image(&self, config: &Value) -> Value {
        json!({"schemaVersion": 2, "config": {"digest": self.add(&json!({"os": "linux", "config": config}))}, "layers": []})
    }

    pub fn tag(&self, tag: &str, program: &str) {
        self.put(tag, &self.image(&json!({"Entrypoint": [program]})));
    }

    /// An index from `os/architecture` and the program that each variant runs.
    pub fn index(&self, variants: &[(&str, &str)]) -> Value {
        let entry = |(platform, program): &(&str, &str)| {
            let (os, architecture) = platform.split_once('/').unwrap();
            json!({"digest": self.add(&self.image(&json!({"Entrypoint": [program]}))), "platform": {"os": os, "architecture": architecture}})
        };
        json!({"schemaVersion": 2, "manifests": variants.iter().map(entry).collect::<Vec<_>>()})
    }

    pub fn serve(&self, request: &Request) -> Reply {
        match self
            .0
            .lock()
            .unwrap()
            .get(request.path.rsplit('/').next().unwrap())
        {
            Some(document) => {
                Reply::ok(document.as_str()).with("docker-content-digest", digest_of(document))
            }
            None => Reply::status(404),
        }
    }
}

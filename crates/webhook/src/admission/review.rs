//! `AdmissionReview` on the wire.

use std::sync::LazyLock;

use base64::engine::{Engine, Simd, general_purpose::PAD};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::shape;
use op_core::message::{Denial, DenialReason};
use op_core::patch::Patch;
use op_core::pod::{Text, workload};

/// An API server sends a UUID. The uid is logged, so its length is limited.
const LONGEST_UID: usize = 1024;

static BASE64: LazyLock<Simd> = LazyLock::new(|| Simd::standard(PAD));

#[derive(Deserialize)]
struct Review<R> {
    request: R,
}

#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    bound(deserialize = "'de: 'a, O: Deserialize<'de>")
)]
pub struct Request<'a, O> {
    pub uid: Text<'a>,
    #[serde(default)]
    kind: Kind<'a>,
    sub_resource: Option<Text<'a>>,
    pub name: Option<Text<'a>>,
    pub operation: Option<Text<'a>>,
    namespace: Option<Text<'a>>,
    pub dry_run: Option<bool>,
    pub object: Option<O>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Kind<'a> {
    group: Text<'a>,
    kind: Text<'a>,
}

impl<O> Request<'_, O> {
    /// A pod may not have its namespace yet, so this is the one to trust.
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        &self.kind.kind
    }

    /// Where the object holds a pod. Empty for a pod itself.
    pub fn template_path(&self) -> Option<&'static [&'static str]> {
        workload::template_path(&self.kind.group, &self.kind.kind)
            .filter(|_| self.sub_resource.as_deref().is_none_or(str::is_empty))
    }
}

/// There is no uid to answer to.
#[derive(Debug, thiserror::Error)]
#[error("the body is not an AdmissionReview: {0}")]
pub struct Unreadable(String);

/// A request, and why its object could not be read if that is so.
pub type Decoded<'a, O> = (Request<'a, O>, Option<Denial>);

pub fn decode<'a, O: Deserialize<'a>>(body: &'a [u8]) -> Result<Decoded<'a, O>, Unreadable> {
    let json = str::from_utf8(body).map_err(|_| Unreadable("it is not UTF-8".into()))?;
    let shape = shape::check(body);
    let decoded = match shape
        .ok()
        .and_then(|()| serde_json::from_str::<Review<Request<'a, O>>>(json).ok())
    {
        Some(review) => (review.request, None),
        None => salvage(json, shape)?,
    };
    if decoded.0.uid.is_empty() || decoded.0.uid.len() > LONGEST_UID {
        return Err(Unreadable("request.uid must have 1 to 1024 bytes".into()));
    }
    Ok(decoded)
}

/// Reads what can be read, so that the answer carries the uid and the cause.
fn salvage<'a, O: Deserialize<'a>>(
    json: &'a str,
    shape: Result<(), &str>,
) -> Result<Decoded<'a, O>, Unreadable> {
    #[derive(Deserialize)]
    struct Uid<'a> {
        #[serde(borrow)]
        uid: Text<'a>,
    }
    let uid = serde_json::from_str::<Review<Uid<'a>>>(json).map_err(|error| {
        Unreadable(if error.is_data() {
            "it has no request.uid".into()
        } else {
            format!(
                "invalid JSON at line {}, column {}",
                error.line(),
                error.column()
            )
        })
    })?;
    let denial = match shape.map(|()| workload::parse::<Review<Request<'a, O>>>(json, &[]).err()) {
        Err(limit) => Denial::new(DenialReason::TooLarge, limit),
        Ok(field) => Denial::new(
            DenialReason::Malformed,
            field.map_or_else(
                || "the review cannot be read".into(),
                |field| field.to_string(),
            ),
        ),
    };
    let request = match serde_json::from_str::<Review<Request<'a, IgnoredAny>>>(json) {
        Ok(Review {
            request:
                Request {
                    uid,
                    kind,
                    sub_resource,
                    name,
                    operation,
                    namespace,
                    dry_run,
                    ..
                },
        }) => Request {
            uid,
            kind,
            sub_resource,
            name,
            operation,
            namespace,
            dry_run,
            object: None,
        },
        // Not even its kind is known. Failing closed takes it for a new pod.
        Err(_) => Request {
            uid: uid.request.uid,
            kind: Kind {
                group: "".into(),
                kind: "Pod".into(),
            },
            sub_resource: None,
            name: None,
            operation: Some("CREATE".into()),
            namespace: None,
            dry_run: None,
            object: None,
        },
    };
    Ok((request, Some(denial)))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
}

pub fn encode(uid: &str, verdict: Result<Option<&Patch>, &Denial>, warnings: &[String]) -> Vec<u8> {
    let patch = verdict
        .ok()
        .flatten()
        .map(|patch| BASE64.encode(patch.to_json()));
    let response = Response {
        uid,
        allowed: verdict.is_ok(),
        status: verdict.err().map(|denial| Status {
            code: 400,
            reason: "BadRequest",
            message: denial.to_string(),
        }),
        warnings: warnings
            .iter()
            .map(|warning| format!("op-injector: {warning}"))
            .collect(),
    };
    let answer = Answer {
        api_version: "admission.k8s.io/v1",
        kind: "AdmissionReview",
        response,
    };
    let mut json = Vec::with_capacity(patch.as_ref().map_or(0, String::len) + 256);
    serde_json::to_writer(&mut json, &answer).expect("plain data can be written to memory");
    // serde would search the base64 for characters to escape, at a tenth of a review's cost.
    if let Some(patch) = patch {
        json.truncate(json.len() - "}}".len());
        for part in [r#","patchType":"JSONPatch","patch":""#, &patch, r#""}}"#] {
            json.extend_from_slice(part.as_bytes());
        }
    }
    json
}

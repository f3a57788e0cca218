//! Decodes the request in an `AdmissionReview`.

use std::fmt::Display;

use op_contract::diagnostic::Diagnostic;
use op_core::codes;
use op_core::message::{Denial, DenialReason};
use op_core::pod::{Text, workload};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::json_limits;

/// An API server sends a UUID. The uid is logged, so its length is limited.
const MAX_UID_BYTES: usize = 1024;

#[derive(Deserialize)]
struct RequestEnvelope<R> {
    request: R,
}

/// The fields of a request that we use. `O` is the type that its object is decoded as.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    bound(deserialize = "'de: 'a, O: Deserialize<'de>")
)]
pub struct AdmissionRequest<'a, O> {
    pub uid: Text<'a>,
    #[serde(default)]
    kind: GroupKind<'a>,
    sub_resource: Option<Text<'a>>,
    pub(super) name: Option<Text<'a>>,
    operation: Option<Text<'a>>,
    namespace: Option<Text<'a>>,
    pub(super) dry_run: Option<bool>,
    pub object: Option<O>,
    /// If the object was sent but could not be decoded, this denial says why.
    #[serde(skip)]
    pub(super) decoding_denial: Option<Denial>,
}

#[derive(Deserialize, Default)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct GroupKind<'a> {
    group: Text<'a>,
    kind: Text<'a>,
}

/// The body gives no uid, so no review can be sent in answer.
#[derive(Debug, thiserror::Error)]
#[error("the body is not an AdmissionReview: {0}")]
pub struct UnreadableReview(String);

impl<'a, O: Deserialize<'a>> AdmissionRequest<'a, O> {
    /// Succeeds whenever the uid can be read, so that the pod's author gets a denial with a cause.
    pub fn decode(body: &'a [u8]) -> Result<Self, UnreadableReview> {
        let json = str::from_utf8(body).map_err(|_| UnreadableReview("it is not UTF-8".into()))?;
        let request = match Self::decode_whole(json) {
            Ok(request) => request,
            Err(denial) => Self::decode_without_object(json, denial)?,
        };
        if request.uid.is_empty() || request.uid.len() > MAX_UID_BYTES {
            let cause = format!("request.uid must have 1 to {MAX_UID_BYTES} bytes");
            return Err(UnreadableReview(cause));
        }
        Ok(request)
    }

    fn decode_whole(json: &'a str) -> Result<Self, Denial> {
        json_limits::check(json.as_bytes())?;
        if let Ok(envelope) = serde_json::from_str::<RequestEnvelope<Self>>(json) {
            return Ok(envelope.request);
        }
        // serde's error could quote an env value. This second parser names only the field.
        match workload::parse::<RequestEnvelope<Self>>(json, &[]) {
            Err(bad_field) => Err(malformed(bad_field)),
            Ok(_) => Err(malformed("the review cannot be read")),
        }
    }

    fn decode_without_object(json: &'a str, denial: Denial) -> Result<Self, UnreadableReview> {
        let uid = decode_uid(json)?;
        let rest = match serde_json::from_str::<RequestEnvelope<_>>(json) {
            Ok(envelope) => envelope.request,
            // Not even the kind is known. To fail closed, the object is taken for a new pod.
            Err(_) => AdmissionRequest::for_new_pod(uid),
        };
        Ok(Self {
            uid: rest.uid,
            kind: rest.kind,
            sub_resource: rest.sub_resource,
            name: rest.name,
            operation: rest.operation,
            namespace: rest.namespace,
            dry_run: rest.dry_run,
            object: None,
            decoding_denial: Some(denial),
        })
    }
}

impl<'a> AdmissionRequest<'a, IgnoredAny> {
    fn for_new_pod(uid: Text<'a>) -> Self {
        Self {
            uid,
            kind: GroupKind {
                group: "".into(),
                kind: "Pod".into(),
            },
            sub_resource: None,
            name: None,
            operation: Some("CREATE".into()),
            namespace: None,
            dry_run: None,
            object: None,
            decoding_denial: None,
        }
    }
}

impl<O> AdmissionRequest<'_, O> {
    /// A new pod's own metadata may lack the namespace, so the request's is used.
    pub(super) fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    pub(super) fn kind(&self) -> &str {
        &self.kind.kind
    }

    /// The path from the object to its pod template. It is empty for a pod, and `None` for a
    /// subresource or a kind that holds no pod.
    pub(super) fn template_path(&self) -> Option<&'static [&'static str]> {
        if !self.sub_resource.as_deref().unwrap_or_default().is_empty() {
            return None;
        }
        workload::template_path(&self.kind.group, &self.kind.kind)
    }

    pub(super) fn creates_pod(&self) -> bool {
        self.operation.as_deref() == Some("CREATE") && matches!(self.template_path(), Some([]))
    }
}

fn decode_uid(json: &str) -> Result<Text<'_>, UnreadableReview> {
    #[derive(Deserialize)]
    struct OnlyUid<'a> {
        #[serde(borrow)]
        uid: Text<'a>,
    }
    match serde_json::from_str::<RequestEnvelope<OnlyUid<'_>>>(json) {
        Ok(envelope) => Ok(envelope.request.uid),
        Err(error) if error.is_data() => Err(UnreadableReview("it has no request.uid".into())),
        Err(error) => Err(UnreadableReview(format!(
            "invalid JSON at line {}, column {}",
            error.line(),
            error.column()
        ))),
    }
}

pub(super) fn malformed(cause: impl Display) -> Denial {
    DenialReason::Malformed.deny(Diagnostic::new(codes::MALFORMED_INPUT, cause))
}

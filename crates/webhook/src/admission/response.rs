//! Encodes the `AdmissionReview` that is sent in answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use op_core::message::{Denial, WARNING_PREFIX, Warnings};
use op_core::patch::Patch;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResponseEnvelope<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: AdmissionResponse<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionResponse<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<DenialStatus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    /// A JSON Patch in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

#[derive(Serialize)]
struct DenialStatus {
    code: u16,
    reason: &'static str,
    message: String,
}

impl<'a> AdmissionResponse<'a> {
    pub fn allow(uid: &'a str) -> Self {
        Self {
            uid,
            allowed: true,
            status: None,
            warnings: Vec::new(),
            patch_type: None,
            patch: None,
        }
    }

    pub fn patch(uid: &'a str, patch: &Patch) -> Self {
        Self {
            patch_type: Some("JSONPatch"),
            patch: Some(BASE64_STANDARD.encode(patch.to_json())),
            ..Self::allow(uid)
        }
    }

    pub fn deny(uid: &'a str, denial: &Denial) -> Self {
        Self {
            allowed: false,
            status: Some(DenialStatus {
                code: 400,
                reason: "BadRequest",
                message: denial.to_string(),
            }),
            ..Self::allow(uid)
        }
    }

    /// kubectl does not say which webhook a warning came from, so each warning names us.
    #[must_use]
    pub fn with_warnings(mut self, warnings: &Warnings) -> Self {
        for message in warnings.messages() {
            self.warnings.push(format!("{WARNING_PREFIX}{message}"));
        }
        self
    }

    pub fn encode(self) -> Vec<u8> {
        let envelope = ResponseEnvelope {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response: self,
        };
        serde_json::to_vec(&envelope).expect("strings and numbers can be written as JSON")
    }
}

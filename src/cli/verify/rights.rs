//! Asks the API server whether the user may do all that `verify` does, before any pod is created.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::Client;
use kube::api::{Api, PostParams};
use op_contract::diagnostic::Diagnostic;

use crate::cli::codes;

/// Each right is a verb on pods, or on a subresource of pods.
const REQUIRED_RIGHTS: [(&str, Option<&str>); 4] = [
    ("create", None),
    ("get", None),
    ("delete", None),
    ("get", Some("log")),
];

/// Returns a finding if the user lacks a right.
pub async fn check(client: &Client, namespace: &str) -> kube::Result<Option<Diagnostic>> {
    let mut missing = Vec::new();
    for (verb, subresource) in REQUIRED_RIGHTS {
        if !is_allowed(client, namespace, verb, subresource).await? {
            missing.push(match subresource {
                Some(subresource) => format!("{verb} pods/{subresource}"),
                None => format!("{verb} pods"),
            });
        }
    }
    if missing.is_empty() {
        return Ok(None);
    }
    let cause = format!("you may not {} here", missing.join(" or "));
    let remedy = "ask for those rights, or choose another namespace";
    Ok(Some(
        Diagnostic::new(codes::MISSING_RIGHTS, cause).with_remedy(remedy),
    ))
}

async fn is_allowed(
    client: &Client,
    namespace: &str,
    verb: &str,
    subresource: Option<&str>,
) -> kube::Result<bool> {
    let attributes = ResourceAttributes {
        namespace: Some(namespace.into()),
        verb: Some(verb.into()),
        resource: Some("pods".into()),
        subresource: subresource.map(String::from),
        ..Default::default()
    };
    let review = SelfSubjectAccessReview {
        spec: SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        },
        ..Default::default()
    };
    let api: Api<SelfSubjectAccessReview> = Api::all(client.clone());
    let answer = api.create(&PostParams::default(), &review).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}

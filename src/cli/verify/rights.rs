//! Asks the API server whether the user may do all that `verify` does, before anything is made.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::{Api, PostParams};

use super::output::Verdict;

/// Verbs, each with a subresource of pods.
const NEEDED: [(&str, Option<&str>); 4] = [
    ("create", None),
    ("get", None),
    ("delete", None),
    ("get", Some("log")),
];

pub async fn check(client: &kube::Client, namespace: &str) -> kube::Result<Result<(), Verdict>> {
    let reviews: Api<SelfSubjectAccessReview> = Api::all(client.clone());
    let mut missing = Vec::new();
    for (verb, subresource) in NEEDED {
        let attributes = ResourceAttributes {
            namespace: Some(namespace.into()),
            verb: Some(verb.into()),
            resource: Some("pods".into()),
            subresource: subresource.map(String::from),
            ..Default::default()
        };
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let answer = reviews
            .create(
                &PostParams::default(),
                &SelfSubjectAccessReview {
                    spec,
                    ..Default::default()
                },
            )
            .await?;
        if !answer.status.is_some_and(|status| status.allowed) {
            missing.push(subresource.map_or(format!("{verb} pods"), |subresource| {
                format!("{verb} pods/{subresource}")
            }));
        }
    }
    if missing.is_empty() {
        return Ok(Ok(()));
    }
    let cause = format!("you may not {} here", missing.join(" or "));
    Ok(Err(Verdict::fault(
        cause,
        "ask for those rights, or choose another namespace",
    )))
}

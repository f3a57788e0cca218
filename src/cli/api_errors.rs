//! Reads the errors of the API server and the kubelet. They give most causes only in words.

use k8s_openapi::api::core::v1::ContainerStateWaiting;

use super::webhooks::WEBHOOK_NAME;

/// The guard against missed injection is named after its install, with this at the end.
pub const GUARD_SUFFIX: &str = "-guard";

const PULL_FAILURES: [&str; 4] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
];

/// Why the API server refused to create a pod.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RefusalCause {
    /// The API server does not trust our webhook's certificate.
    OurCertificate,
    OurWebhookDenies,
    OurWebhookFails,
    OurGuardDenies,
    /// The call to another project's webhook failed.
    OtherWebhookFails,
    /// The user may not create pods.
    Forbidden,
    QuotaExceeded,
    Other,
}

impl RefusalCause {
    pub fn of(message: &str) -> Self {
        // Our webhook's own words follow this phrase, and must not be searched.
        if message.contains(&format!("\"{WEBHOOK_NAME}\" denied the request")) {
            Self::OurWebhookDenies
        } else if names_our_guard(message) {
            Self::OurGuardDenies
        } else if message.contains(WEBHOOK_NAME) {
            if message.contains("x509") || message.contains("root certificates") {
                Self::OurCertificate
            } else {
                Self::OurWebhookFails
            }
        } else if message.contains("failed calling webhook") {
            Self::OtherWebhookFails
        } else if message.contains("cannot create resource") {
            Self::Forbidden
        } else if message.contains("exceeded quota") {
            Self::QuotaExceeded
        } else {
            Self::Other
        }
    }

    pub fn is_ours(self) -> bool {
        matches!(
            self,
            Self::OurCertificate
                | Self::OurWebhookDenies
                | Self::OurWebhookFails
                | Self::OurGuardDenies
        )
    }
}

/// Whether a refusal or a warning comes from the guard against missed injection. The API server
/// names the policy in front of the policy's own message.
pub fn names_our_guard(message: &str) -> bool {
    let Some((_, rest)) = message.split_once("ValidatingAdmissionPolicy '") else {
        return false;
    };
    let Some((policy, own_message)) = rest.split_once('\'') else {
        return false;
    };
    // Another project may also have a policy whose name ends like that of ours.
    policy.ends_with(GUARD_SUFFIX) && own_message.contains("op-injector")
}

/// Why the kubelet has not started a container.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WaitingCause {
    ImagePull,
    /// The kubelet cannot create the container, most often because a Secret is missing.
    CannotCreate,
    /// The container may yet start by itself.
    Other,
}

impl WaitingCause {
    pub fn of(waiting: &ContainerStateWaiting) -> Self {
        let reason = waiting.reason.as_deref().unwrap_or_default();
        let message = waiting.message.as_deref().unwrap_or_default();
        // The kubelet tries again if its cache of Secrets was only slow.
        let will_retry = message.contains("timed out");
        if PULL_FAILURES.contains(&reason) {
            Self::ImagePull
        } else if reason.starts_with("CreateContainer") && !will_retry {
            Self::CannotCreate
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::RefusalCause;

    #[test]
    fn each_refusal_is_put_down_to_its_cause() {
        let ours = "failed calling webhook \"inject.op-injector.internal\": ";
        let denied = "admission webhook \"inject.op-injector.internal\" denied the request: ";
        let theirs = "failed calling webhook \"other.example\": ";
        for (start, rest, cause) in [
            (ours, "x509: expired", RefusalCause::OurCertificate),
            (ours, "connection refused", RefusalCause::OurWebhookFails),
            (
                denied,
                "x509, exceeded quota",
                RefusalCause::OurWebhookDenies,
            ),
            (theirs, "x509: expired", RefusalCause::OtherWebhookFails),
            (
                "ValidatingAdmissionPolicy 'op-guard' with binding 'op-guard' denied request: ",
                "see op-injector check",
                RefusalCause::OurGuardDenies,
            ),
            (
                "ValidatingAdmissionPolicy 'image-guard' denied request: ",
                "no",
                RefusalCause::Other,
            ),
            ("User a ", "cannot create resource", RefusalCause::Forbidden),
            ("forbidden: ", "exceeded quota", RefusalCause::QuotaExceeded),
            ("forbidden: ", "violates PodSecurity", RefusalCause::Other),
        ] {
            assert_eq!(RefusalCause::of(&format!("{start}{rest}")), cause);
        }
    }
}

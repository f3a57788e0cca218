//! Why a look-up failed, in words for the pod's author. None repeats what a registry said.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("that is not a valid image name; correct it")]
    BadName,
    #[error("the injector may not contact {0}; add it to registry.allowed")]
    HostNotAllowed(String),
    #[error(
        "the look-up leads to a host that the injector may not contact; its log names the host to add to registry.allowed"
    )]
    DetourNotAllowed,
    #[error("the registry refused access; check the image's name and the pod's imagePullSecrets")]
    Unauthorized,
    #[error("the registry has no such image; check its name and tag")]
    NotFound,
    #[error("the Docker config or its credential helper failed; see the injector's log")]
    Credentials,
    #[error("the registry is limiting requests; try later")]
    Throttled,
    #[error("the registry did not answer in time; try later")]
    Slow,
    #[error("the registry is down or cannot be reached; the injector's log has the cause")]
    Unreachable,
    #[error("the injector has too many look-ups under way; try later")]
    Busy,
    #[error("the registry's reply is not a valid image; check the image")]
    BadReply,
    #[error("the registry's reply is larger than the injector accepts; check the image")]
    TooLarge,
    #[error("the image has no Linux variant; use one that has")]
    NotLinux,
    #[error(
        "it differs between the image's architectures; choose one with the node selector kubernetes.io/arch"
    )]
    Disagreement,
}

impl Failure {
    /// The same, with the remedies that `op-injector inject` has.
    pub fn for_command_line(&self) -> String {
        match self {
            Self::HostNotAllowed(host) => {
                format!("{host} must be named with --allowed-registry or --insecure-registry")
            }
            Self::DetourNotAllowed => "the look-up leads to the host above; name it with --allowed-registry".into(),
            Self::Unauthorized => "the registry refused access; check the image's name, and run `docker login`".into(),
            Self::Credentials => "your Docker config or its credential helper failed; see above".into(),
            Self::Unreachable => {
                "the registry is down or cannot be reached; for plain HTTP, pass --insecure-registry".into()
            }
            other => other.to_string(),
        }
    }

    /// Whether the failure says nothing about the image, so that an earlier answer still stands.
    pub fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::Throttled
                | Self::Slow
                | Self::Unreachable
                | Self::Busy
                | Self::Credentials
                | Self::BadReply
        )
    }

    /// Registries hide a private image behind either answer.
    pub fn other_credentials_may_help(&self) -> bool {
        matches!(self, Self::Unauthorized | Self::NotFound)
    }
}

//! Why the look-up of an image's entrypoint failed, in words for the pod's author.
//!
//! Each message follows the words "the entrypoint of image X is unknown:". No message repeats what
//! a server said, so a pod cannot use us to read from a private network.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LookupError {
    #[error("that is not a valid image name; correct it")]
    BadName,
    #[error("the injector may not contact {0}; add it to registry.allowed")]
    HostNotAllowed(String),
    /// A redirect, a token service or a DNS answer leads to a forbidden host.
    #[error(
        "the look-up leads to a host that the injector may not contact; \
         its log names the host to add to registry.allowed"
    )]
    DetourNotAllowed,
    #[error("the registry refused access; check the image's name and the pod's imagePullSecrets")]
    Unauthorized,
    #[error("the registry has no such image; check its name and tag")]
    NotFound,
    #[error("the Docker config or its credential helper failed; see the injector's log")]
    DockerConfigFailed,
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
        "it differs between the image's architectures; \
         choose one with the node selector kubernetes.io/arch"
    )]
    EntrypointsDiffer,
}

impl LookupError {
    /// The message for `op-injector inject`, whose remedies are flags and not chart values.
    /// "Above" in a message means the warning that the look-up has logged on standard error.
    pub fn for_command_line(&self) -> String {
        match self {
            Self::HostNotAllowed(host) => {
                format!("{host} must be named with --allowed-registry or --insecure-registry")
            }
            Self::DetourNotAllowed => {
                "the look-up leads to the host above; name it with --allowed-registry".into()
            }
            Self::Unauthorized => {
                "the registry refused access; check the image's name, and run `docker login`".into()
            }
            Self::DockerConfigFailed => {
                "your Docker config or its credential helper failed; see above".into()
            }
            Self::Unreachable => "the registry is down or cannot be reached; \
                                  for plain HTTP, pass --insecure-registry"
                .into(),
            other => other.to_string(),
        }
    }

    /// True if the error says nothing about the image, so that a cached entrypoint may still be
    /// used.
    pub(crate) fn is_temporary(&self) -> bool {
        matches!(
            self,
            Self::Throttled
                | Self::Slow
                | Self::Unreachable
                | Self::Busy
                | Self::DockerConfigFailed
                | Self::BadReply
        )
    }

    /// Some registries refuse access to a private image, and others say that it does not exist.
    pub(crate) fn other_credentials_may_help(&self) -> bool {
        matches!(self, Self::Unauthorized | Self::NotFound)
    }
}

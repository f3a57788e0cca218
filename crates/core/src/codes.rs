//! The codes of the diagnostics that admission and `lint` raise.

op_contract::define_codes! {
    // Settings
    /// A key in our domain is not the name of a setting.
    UNKNOWN_SETTING = "unknown-setting";
    /// A setting's value cannot work.
    INVALID_SETTING = "invalid-setting";
    /// A setting is given where it is not read, such as on a workload's own metadata.
    MISPLACED_SETTING = "misplaced-setting";
    /// A setting names a container that the pod lacks, or one of our helpers.
    UNKNOWN_CONTAINER = "unknown-container";
    /// A setting needs another mode.
    WRONG_MODE = "wrong-mode";
    /// A setting is valid, but does nothing for this container.
    SETTING_HAS_NO_EFFECT = "setting-has-no-effect";
    /// The container's own `env` or `command` beats a setting.
    SETTING_OVERRIDDEN = "setting-overridden";
    /// An earlier pass has injected the container, and the setting cannot change that.
    ALREADY_INJECTED = "already-injected";
    /// Containers in mode `run` ask for different versions of `op`.
    VERSIONS_DIFFER = "versions-differ";

    // Whether the pod is injected
    /// A pod or container has references or settings, but is not injected.
    NOT_INJECTED = "not-injected";
    /// The pod's namespace has not opted in, or is marked `disabled`.
    NAMESPACE_NOT_SERVED = "namespace-not-served";
    /// The API server did not give the webhook the pod's namespace.
    NAMESPACE_UNREADABLE = "namespace-unreadable";
    /// The pod runs on Windows, and only Linux is supported.
    UNSUPPORTED_PLATFORM = "unsupported-platform";
    /// The pod, or what injection would add to it, passes a limit on size.
    POD_TOO_LARGE = "pod-too-large";
    /// A review, manifest or field does not have the shape that Kubernetes gives it.
    MALFORMED_INPUT = "malformed-input";
    /// The pod uses a name or path that the injector needs.
    NAME_CLASH = "name-clash";
    /// A container has no `command`, and its image's entrypoint cannot be found.
    ENTRYPOINT_UNKNOWN = "entrypoint-unknown";
    /// The registry did not answer, so a cached entrypoint is used.
    ENTRYPOINT_STALE = "entrypoint-stale";
    /// No order of init containers lets the fetch read a `fileKeyRef`.
    INIT_ORDER_CONFLICT = "init-order-conflict";
    /// The list of warnings was cut.
    TOO_MANY_WARNINGS = "too-many-warnings";

    // Credentials
    /// A container lacks a token, or Connect's host.
    MISSING_CREDENTIALS = "missing-credentials";
    /// A container's credentials contradict each other or its settings.
    CONFLICTING_CREDENTIALS = "conflicting-credentials";
    /// A pod needs the gateway, and it is not known where that is.
    GATEWAY_UNAVAILABLE = "gateway-unavailable";
    /// A copy of a pod lacks the fetch that held its token.
    TOKEN_LOST = "token-lost";
    /// A token is written in the manifest instead of in a Secret.
    TOKEN_IN_PLAIN_TEXT = "token-in-plain-text";
    /// The token's Secret lacks the key, or has white space around the token.
    BAD_TOKEN_SECRET = "bad-token-secret";
    /// A container can read a token, or another container's secrets.
    SECRET_EXPOSED = "secret-exposed";

    // References
    /// `op` or the fetch would refuse a reference or template.
    MALFORMED_REFERENCE = "malformed-reference";
    /// A reference is written where nothing resolves it, so the app gets its text.
    UNRESOLVED_REFERENCE = "unresolved-reference";
    /// A reference uses a `$(VAR)` that nothing defines.
    UNDEFINED_VARIABLE = "undefined-variable";

    // Files and volumes
    /// A setting or mount names a volume or file that does not exist.
    UNKNOWN_VOLUME = "unknown-volume";
    /// A volume is of a kind, or is mounted in a way, that the fetch cannot render.
    CANNOT_RENDER = "cannot-render";
    /// The app may be unable to read the files that the fetch writes.
    UNREADABLE_FILES = "unreadable-files";
    /// A file is mounted in a way that a refresh does not reach.
    NOT_REFRESHED = "not-refreshed";
    /// Containers have refreshed copies of one volume, which do not change at the same moment.
    SEPARATE_COPIES = "separate-copies";
    /// `refresh` takes requests from a service account's quota.
    REFRESH_QUOTA = "refresh-quota";
    /// A `CronJob` runs so often that it takes much of a service account's quota.
    SCHEDULE_QUOTA = "schedule-quota";

    // Limits and privileges
    /// A memory limit may get one of our helpers killed.
    LOW_MEMORY_LIMIT = "low-memory-limit";
    /// The sidecar requests so much of the pod's CPU that an autoscaler may be misled.
    SIDECAR_SHARE = "sidecar-share";
    /// A sandboxed runtime may show the app an empty folder in place of its files.
    SANDBOXED_RUNTIME = "sandboxed-runtime";
    /// Behind our wrapper, a program loses its file capabilities.
    CAPABILITIES_LOST = "capabilities-lost";
}
